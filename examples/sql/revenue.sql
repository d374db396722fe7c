-- Revenue by region. A sale in a shop that the lookup lacks has no region.
select region, sum(amount) as revenue, count(distinct shop) as shops
from input left join shops using (shop)
group by region
order by region
