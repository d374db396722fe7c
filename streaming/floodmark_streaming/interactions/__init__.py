"""What `interactions_mapper.py` and `interactions_reducer.py` stand on.

`schema` tells the table reader what a contact looks like, with the help of `headers`, `columns` and `times`.
`tally` and `totals` hold the mapper's counts. `fast` and `packed` are the fast paths of mapper and reducer.
"""
