"""Fetches a platform's history into a folder that capsql reads. Run `python -m capsql.pull --help`."""
