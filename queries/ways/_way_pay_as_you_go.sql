-- Reserving nothing. No row, if the platform has no such offer.
CREATE FUNCTION _way_pay_as_you_go(terms TABLE) RETURNS TABLE RETURN (
  SELECT 'pay_as_you_go' AS method, 0.0 AS reserved_cu, 'all' AS payg_part,
    'the recorded use, with headroom; taken to be on time, though a shared pool promises nothing' AS reason
  FROM terms WHERE platform = 'maxcompute'
);
