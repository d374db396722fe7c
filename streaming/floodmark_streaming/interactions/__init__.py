"""The code behind `interactions_mapper.py` and `interactions_reducer.py`.

`schema` tells the table reader what a contact looks like, with the help of `headers`, `columns` and `times`.
`tally` counts rows, and `totals` gathers those counts by month and pair and writes the mapper's records.
`fast` and `packed` are the fast paths of mapper and reducer.
"""
