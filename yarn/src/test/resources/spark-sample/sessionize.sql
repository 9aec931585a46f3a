-- This numbers and signs each visitor's events. Four in five are the guest's, so one task gets them.
WITH events AS (
  SELECT value, if(pmod(hash(value), 5) > 0, 'guest', string(pmod(xxhash64(value), 50000))) AS visitor
  FROM lines
), numbered AS (
  SELECT value, row_number() OVER (PARTITION BY visitor ORDER BY value) AS step
  FROM events
)
SELECT max(sha2(repeat(concat(step, value), 120), 512))
FROM numbered;
