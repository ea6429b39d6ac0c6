-- Whether a time of day is in the window, or up to 3 hours before it. NULL if there is no window.
CREATE FUNCTION _starts_with_batch(start_time TIME, window_start TIME, window_end TIME) RETURNS BOOLEAN
RETURN (to_seconds($start_time) - to_seconds($window_start) + 97200) % 86400
  < 97200 - (to_seconds($window_start) - to_seconds($window_end) + 86400) % 86400;
