-- Today's storage, its mean monthly growth, and its size and monthly cost some months ahead.
--
-- forecast = today + monthly growth x growth_multiple x months, in TB of 1024^4 bytes and months of 30 days. Growth is
-- the slope that `forecast` finds, which a spike or a one-time step does not bend. With samples on under 14 days, it is the
-- change from the first to the last. Storage that shrank is held at today's size, since a clean-up is no trend. The
-- forecast's cost keeps today's mix of tiers.
-- tags: storage, costs
-- storage: sizes by day; the rows of one day add up
-- months: how far to look ahead
-- growth_multiple: how many times as fast as so far the storage will grow
-- by: the columns to forecast by, such as [project] or [tier]
-- prices: read for storage_TIER, per GB and day; a NULL tier is standard
-- currency: which of the prices to use
-- returns *: the `by` columns
-- returns as_of, history_days: the last date of storage, and the number of days over which the growth is measured
-- returns today_tb, forecast_tb: the size on that date, and the size `months` later
-- returns monthly_growth_tb: the growth in 30 days
-- returns monthly_cost, forecast_monthly_cost, currency: the cost for 30 days, at today's size and at the forecast size
-- returns reason: why there is no forecast, or why to be careful with it
-- returns cost_reason: why the costs are NULL, if a price is missing
-- returns low_tb, high_tb: the band of `forecast` around forecast_tb; NULL if the history is too short for one, or with a multiple
-- example: SELECT project, today_tb, forecast_tb FROM storage_forecast(months => 12, by => [project])
CREATE FUNCTION storage_forecast(
  storage TABLE,
  months DOUBLE DEFAULT 36 CHECK ($months >= 0),
  growth_multiple DOUBLE DEFAULT 1 CHECK ($growth_multiple >= 0),
  by COLUMNS DEFAULT [],
  prices TABLE,
  currency VARCHAR DEFAULT 'CNY' CHECK ($currency <> '')
) RETURNS TABLE RETURN (
  -- Tiers are matched by their letters and digits: the vendor writes low_frequency as LowFrequency.
  WITH tier_prices AS (
    SELECT regexp_replace(item, '^storage_|[^\p{L}\d]', '', 'g') AS _priced_tier, max(price) AS _gb_day_price
    FROM _prices_in(prices, $currency)
    WHERE starts_with(item, 'storage_')
    GROUP BY 1
  ),
  end_sample AS MATERIALIZED (SELECT * FROM _storage_changes(storage)),
  trend AS (
    SELECT $by, 30 * sum(CASE days_ahead WHEN 0 THEN -trend WHEN 1 THEN trend END) AS _trend_tb,
      max(CASE WHEN has_band THEN low END) AS _low_tb, max(CASE WHEN has_band THEN high END) AS _high_tb
    FROM (
      SELECT *, days_ahead = round(30 * $months) AND history_days >= _needed_history_days(days_ahead) AS has_band
      FROM _forecast_days(_storage_series(storage, end_sample, [$by]), CAST(least(greatest(round(30 * $months), 1), 3660) AS BIGINT), [$by], NULL)
    )
    WHERE observed_days >= 14 GROUP BY $by
  ),
  part AS (
    SELECT $by, _history_end, _elapsed_days, _today_tb, _monthly_growth_tb,
      CASE WHEN _today_tb = 0 THEN 0 ELSE _today_tb * 1024 * _gb_day_price * 30 END AS _cost,
      CASE WHEN _today_tb > 0 AND _gb_day_price IS NULL THEN coalesce(tier, 'standard') END AS _unpriced_tier
    FROM end_sample LEFT JOIN tier_prices ON _priced_tier = regexp_replace(lower(coalesce(tier, 'standard')), '[^\p{L}\d]', '', 'g')
    UNION ALL BY NAME SELECT * FROM trend
  ),
  group_sizes AS (
    SELECT $by, CAST(CAST(max(_history_end) AS INT) AS DATE) AS as_of, max(_elapsed_days) AS history_days, sum(_today_tb) AS today_tb,
      coalesce(round(max(_trend_tb), 9), sum(_monthly_growth_tb)) AS monthly_growth_tb, sum(_cost) AS priced_cost,
      min(_unpriced_tier) AS unpriced_tier, max(_low_tb) AS _low_tb, max(_high_tb) AS _high_tb
    FROM part GROUP BY $by HAVING count(_today_tb) > 0 OR $_by_is_empty
  ),
  forecasts AS (
    SELECT *,
      today_tb + CASE
        WHEN $months * $growth_multiple = 0 OR monthly_growth_tb < 0 THEN 0
        ELSE monthly_growth_tb * $growth_multiple * $months
      END AS forecast_tb,
      CASE WHEN unpriced_tier IS NULL THEN priced_cost END AS monthly_cost
    FROM group_sizes
  )
  SELECT $by, as_of, history_days, today_tb, monthly_growth_tb, forecast_tb, monthly_cost,
    monthly_cost * CASE WHEN today_tb = 0 THEN forecast_tb ELSE forecast_tb / today_tb END AS forecast_monthly_cost,
    upper($currency) AS currency,
    CASE
      WHEN today_tb IS NULL
        THEN 'there is no storage: give --source maxcompute_storage=LOCATION or --source storage=LOCATION'
      WHEN forecast_tb IS NULL THEN 'one day of storage shows no growth: supply another day, or set months to 0'
      WHEN $months * $growth_multiple = 0 THEN NULL
      WHEN round(monthly_growth_tb, 12) < 0 THEN 'storage shrank, so it is held at today''s size'
      WHEN history_days < 28 THEN 'the growth rests on under 28 days'
    END AS reason,
    'prices has no ' || upper($currency) || ' price for storage_' || unpriced_tier AS cost_reason,
    CASE WHEN $growth_multiple = 1 AND _low_tb IS NOT NULL THEN least(_low_tb, forecast_tb) END AS low_tb,
    CASE WHEN $growth_multiple = 1 AND _high_tb IS NOT NULL THEN greatest(_high_tb, forecast_tb) END AS high_tb
  FROM forecasts
  ORDER BY forecast_tb DESC NULLS LAST, $by
);
