-- The changes, each with `summary`, a few words for a list, and `how`: what to do, and how to show it to plan.
CREATE FUNCTION _how_to_change(changes TABLE, current_cu DOUBLE) RETURNS TABLE RETURN (
  WITH named_change AS (
    SELECT *, CASE WHEN level = 'window' OR (level = 'job' AND job IS NULL) THEN target ELSE concat('the ', level, ' ', target) END AS subject FROM changes
  ),
  worded_change AS (
    SELECT *, CASE action
      WHEN 'give_priority' THEN ['give ' || subject || ' priority', concat(
        'Switch priorities on (odps.instance.priority.enable on MaxCompute), and put this work above all other. ',
        'For plan, raise its priority_weight and give priorities => true'
      )]
      WHEN 'own_quota' THEN ['give ' || subject || ' a quota group of its own', concat(
        'Its minimum is a tenth of the reserved CU, taken from the group with the largest minimum, and its maximum is all of them. For plan, add it to quotas with ',
        round_up(own_group_share * $current_cu), ' CU, and ', CASE level WHEN 'job' THEN 'name it in the job''s quota' ELSE 'to quota_projects' END
      )]
      WHEN 'move_to_payg' THEN ['run ' || subject || ' pay-as-you-go', concat(
        'That bills ', _with_commas(added_cost), ' a month, which is taken off the saving, and a shared pool promises no deadline. ',
        CASE level WHEN 'job' THEN 'Set odps.task.wlm.quota in the job to the pay-as-you-go quota'
          ELSE 'Change the project''s default quota. For plan, add it to move_to_payg' END
      )]
      WHEN 'move_start' THEN ['start ' || subject || ' at ' || _clock(new_time), CASE
        WHEN start_later_seconds < 0 THEN 'Change its schedule, if its source data is ready by then. It waits for no other job'
        WHEN max_delay_seconds IS NULL THEN 'Change its schedule. No other job waits for it, and it keeps its deadline'
        ELSE 'Change its schedule, if its users can wait. No other job waits for it'
      END]
      WHEN 'relax_deadline' THEN [
        'let ' || subject || coalesce(' end by ' || _clock(new_time), ' end up to 2 hours later than it did'),
        'Agree on that with its users. For plan, ' || CASE
          WHEN level = 'window' THEN 'give that time as window_end'
          WHEN new_time IS NULL THEN 'add a row to deadlines with that max_delay'
          ELSE 'give that time as its due in deadlines'
        END
      ]
      WHEN 'tune' THEN ['make ' || subject || ' use 20% less CPU and memory', 'It runs when CU are scarcest. Look for data that it reads and does not need']
      WHEN 'stop_failing' THEN ['stop ' || subject, concat('All its ', tasks, ' tasks failed. Pause it in the scheduler, or repair it')]
      WHEN 'stop_repeated' THEN ['stop the repeats of ' || subject, concat(
        tasks, ' of its tasks read the same data and wrote the same tables as an earlier task of that day. ',
        'The history does not show their filters, so compare their code before you drop one. It is never part of the best set'
      )]
      WHEN 'stop_unread' THEN ['stop ' || subject, concat(
        'No other job in the history reads what it writes. The history does not show downloads or BI tools, so ask its owner ',
        'before you pause it. It is never part of the best set'
      )]
    END AS words
    FROM named_change
  )
  SELECT * EXCEPT (words, subject), words[1] AS summary, words[2] AS how FROM worded_change
);
