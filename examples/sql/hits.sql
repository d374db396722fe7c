-- Hits, errors and the 95th percentile of the response's size, by day.
select time::date as day,
       count(*) as hits,
       count(*) filter (status >= 500) as errors,
       quantile_disc(bytes, 0.95) as p95_bytes
from input
group by day
