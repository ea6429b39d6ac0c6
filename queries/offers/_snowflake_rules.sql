-- One row: how Snowflake runs and bills a warehouse. The credits of each size are in _credits_an_hour.
SELECT 600.0 AS default_suspend_seconds,
  -- Idle warehouses are looked for about every 30 seconds, so one stays up for half of that longer on average.
  15.0 AS polling_seconds,
  -- The least that a resume is billed. A shorter auto-suspend can therefore cost more.
  60.0 AS least_billed_seconds,
  -- Unconfirmed: an added cluster stops after two or three checks, a minute apart.
  150.0 AS cluster_idle_seconds,
  8 AS default_concurrency,
  -- What every size and generation allows.
  10 AS most_clusters, 128.0 AS most_credits_an_hour,
  -- Unconfirmed: the credits over those of Gen1. Gen2 is for AWS and Google Cloud, and then for Azure.
  1.35 AS gen2_factor, 1.25 AS azure_gen2_factor, 1.5 AS snowpark_factor,
  4.0 AS least_snowpark_credits_an_hour
