-- This finds the most frequent words. Every task has about the same work.
SELECT word, count(*) AS uses
FROM (SELECT explode(split(value, ' ')) AS word FROM lines)
GROUP BY word
ORDER BY uses DESC
LIMIT 100;
