-- This checks a ledger in two passes. No stage has more than two tasks.
SELECT pmod(hash(value), 1000) AS account, sum(crc32(sha2(repeat(value, 100), 512))) AS checksum
FROM lines
GROUP BY account;

SELECT length(value) AS width, sum(crc32(sha2(repeat(reverse(value), 100), 512))) AS checksum
FROM lines
GROUP BY width;
