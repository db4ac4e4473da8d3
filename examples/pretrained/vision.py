"""Object detection."""

import json

import numpy as np
from PIL import Image

from models import Runtime, downloaded, exported


def detr(runtime: Runtime, path: str = "") -> str:
    """Lists the objects in a picture, by default scikit-image's photograph of a cup of coffee."""
    if path:
        image = Image.open(path).convert("RGB")
    else:
        from skimage import data

        image = Image.fromarray(data.coffee())
    scale = min(800 / min(image.size), 1333 / max(image.size))
    resized = image.resize((round(image.width * scale), round(image.height * scale)), Image.Resampling.BILINEAR)
    pixels = (np.asarray(resized) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    outputs = runtime(exported("detr"))({"pixels": np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)})

    labels = json.loads(downloaded("facebook/detr-resnet-50", "config.json").read_text())["id2label"]
    weights = np.exp(outputs["logits"][0])
    chances = (weights / weights.sum(axis=1, keepdims=True))[:, :-1]  # The last class is "nothing".
    return "\n".join(
        f"{row.max():.2f}  {labels[str(row.argmax())]}, centred at ({x * image.width:.0f}, {y * image.height:.0f})"
        for row, (x, y, _, _) in zip(chances, outputs["boxes"][0], strict=True)
        if row.max() > 0.8
    )
