"""The code behind `./dev`. It uses the standard library alone, and runs on Python 3.10 and later."""
