"""All that floodmark knows of stored formats 1 and 2.

`formats.py` reads their manifests, which are never rewritten, and adds them up to a whole `State`. A command
that only reads works from that state. The first command that writes stores it as one batch (`batch.py`).
"""
