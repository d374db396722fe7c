"""The code behind `reviews_mapper.py` and `reviews_reducer.py`.

`schema` tells the table reader what a review looks like, with the help of `headers`. `records` is what
travels from mapper to reducer, and `results` names what the reducer writes.
"""
