-- The ways to buy, each with its cost for a month of 30 days, and the bounds of that.
--
-- A cost that is more estimate than bill is NULL, and `cost_reason` says why.
-- payg: a result of _monthly_payg
CREATE FUNCTION _costed_ways(ways TABLE, terms TABLE, payg TABLE) RETURNS TABLE RETURN (
  WITH subscription AS (
    SELECT ways.*, cu_month_price, reserved_item, elastic_item, terms.currency,
      CASE WHEN reserved_cu = 0 THEN 0 ELSE reserved_cu * cu_month_price END
        + CASE WHEN elastic_cu_hours > 0 THEN 30 * elastic_cu_hours * cu_hour_price ELSE 0 END AS subscription_cost
    FROM terms CROSS JOIN ways
  ),
  bounded_way AS (
    SELECT subscription.*, unknown_tasks, payg.reason AS unknown_because,
      subscription_cost + coalesce(low, 0) AS monthly_cost_low,
      subscription_cost + CASE WHEN part IS NULL THEN 0 ELSE high END AS monthly_cost_high,
      CASE WHEN part IS NULL THEN 0 ELSE expected END AS payg_cost
    FROM subscription LEFT JOIN payg ON part = coalesce(payg_part, 'planned')
  ),
  costed_way AS (
    SELECT *, CASE WHEN subscription_cost + payg_cost <= 2 * monthly_cost_low THEN subscription_cost + payg_cost END AS monthly_cost
    FROM bounded_way
  )
  SELECT * EXCEPT (cu_month_price, reserved_item, elastic_item),
    CASE WHEN monthly_cost IS NOT NULL THEN payg_cost END AS payg_monthly_cost,
    CASE
      WHEN reserved_cu IS NULL THEN NULL
      WHEN subscription_cost IS NULL
        THEN concat('there is no price for ', CASE
          WHEN cu_month_price IS NULL THEN coalesce(reserved_item, 'the offer reserved') ELSE coalesce(elastic_item, 'the offer elastic')
        END, ' in ', currency)
      WHEN unknown_tasks > 0 THEN concat(
        'the pay-as-you-go cost of ', unknown_tasks, ' tasks is ', CASE WHEN monthly_cost IS NULL THEN 'unknown' ELSE 'estimated' END,
        ': ', unknown_because
      )
    END AS cost_reason
  FROM costed_way
);
