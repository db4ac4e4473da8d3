"""Checks Cutaway's answers on a pretrained ResNet-50 and BERT, downloaded from Hugging Face."""

import sys

from answers import check
from suite import PRETRAINED

if __name__ == "__main__":
    sys.exit(check(__doc__, PRETRAINED))
