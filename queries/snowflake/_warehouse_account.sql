-- One row: what is known of all the warehouses together, and how far it can be trusted.
--
-- A warehouse whose metering the simulation does not explain keeps its settings and its metered cost. If a fifth of the bill
-- is such, there is no plan.
-- settings: a result of _warehouse_settings
CREATE FUNCTION _warehouse_account(settings TABLE, queries TABLE, metering TABLE) RETURNS TABLE RETURN (
  WITH account AS (
    SELECT count(*) AS warehouse_count, sum(metered_credits * backtest_error) / sum(metered_credits) AS backtest_cost_error,
      sum(metered_credits) FILTER (WHERE is_unexplained) / sum(metered_credits) AS unexplained_share,
      string_agg(concat(warehouse, ' (', CAST(round(100 * backtest_error) AS BIGINT), '%)'), ', ' ORDER BY warehouse) FILTER (WHERE is_unexplained) AS unexplained,
      min('the credits of ' || warehouse || ' are unknown: ' || unknown_because) AS unknown_reason,
      count(*) FILTER (WHERE metered_credits IS NULL AND listed_factor IS NULL) AS assumed_gen1,
      string_agg(concat(warehouse, ' (', _size_name(credits_an_hour), ')'), ', ' ORDER BY warehouse)
        FILTER (WHERE credits_an_hour <> coalesce(recorded_size, 0)) AS resized,
      concat_ws(', ',
        'from warehouses for ' || nullif(count(*) FILTER (WHERE auto_suspend_from = 'warehouses'), 0),
        'from the argument for ' || nullif(count(*) FILTER (WHERE auto_suspend_from = 'argument'), 0),
        'fitted to the metering for ' || nullif(count(*) FILTER (WHERE auto_suspend_from = 'metering'), 0),
        'Snowflake''s default for ' || nullif(count(*) FILTER (WHERE auto_suspend_from = 'default'), 0)
      ) AS origins
    FROM settings
  ),
  unseen AS (
    SELECT string_agg(warehouse, ', ' ORDER BY warehouse) AS unseen_names
    FROM (SELECT DISTINCT warehouse FROM _metered_hours(metering) WHERE credits > 0 EXCEPT SELECT warehouse FROM settings)
  )
  SELECT days, backtest_cost_error, unknown_reason, concat_ws('; ',
      concat('auto-suspend is ', origins, ' of ', warehouse_count, ' warehouses'),
      CASE WHEN assumed_gen1 > 0 THEN concat('Gen1 is assumed for ', assumed_gen1, ', and Gen2 costs more') END,
      'queries that ran at another size are simulated at the latest size of ' || resized,
      'the simulation is ' || round(100 * abs(backtest_cost_error), 1) || '% from the metering, and is scaled to it',
      'no change is tried for ' || unexplained || ', as the simulation is too far from the metering',
      'the cost leaves out ' || unseen_names || ', of which the history has no query'
    ) AS evidence
  FROM account, unseen, (SELECT count(DISTINCT plan_day) AS days FROM queries)
  WHERE fail_if(warehouse_count = 0, 'there are no finished queries to plan for')
    AND fail_if(unexplained_share > 0.2, concat(
      'the simulated credits are too far from the metering for ', unexplained, '. Check that the export has all their queries, and ',
      'that auto_suspend or the table warehouses has the settings that they had then. simulate_warehouses() shows each backtest'
    ))
    AND warn_if(unexplained IS NOT NULL, concat('no change is tried for ', unexplained, ', as the simulation is too far from the metering'))
    AND warn_if(unseen_names IS NOT NULL, concat('the cost leaves out ', unseen_names, ', which the metering has, but the history has no query of'))
    AND warn_if(unknown_reason IS NOT NULL, unknown_reason)
);
