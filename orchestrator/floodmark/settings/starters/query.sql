-- One DuckDB SELECT over the table `input`, which holds the rows of all input files.
-- `floodmark try` shows the columns that it finds there.
select count(*) as total
from input
