-- The latest state of each order, in whatever order its events arrive.
select "order".id as id,
       arg_max(state, time) as state,
       max(time) as since,
       max("order".total) as total
from input
group by all
order by id
