-- What `verify` finds wrong with the merged and erased members of program $1.
WITH marked AS MATERIALIZED (
    SELECT * FROM loyalty._members WHERE program = $1 AND (merged_into IS NOT NULL OR has_merged_ids OR is_erased)
)
SELECT CASE WHEN m.merged_into IS NULL THEN 'forfeit' ELSE 'merge' END, m.member,
       CASE WHEN m.balance <> 0 OR m.reserved <> 0 THEN 'the member has points or a debt, and should have neither'
            ELSE 'the member that they were merged into is not marked so' END
FROM marked m LEFT JOIN marked heir ON heir.member = m.merged_into
WHERE (m.merged_into IS NOT NULL OR m.is_erased) AND (m.balance <> 0 OR m.reserved <> 0)
   OR m.merged_into IS NOT NULL AND heir.has_merged_ids IS NOT TRUE

UNION ALL
SELECT 'merge', least(member, counterparty),
       format('the two sides of the merge with %L differ by %s points, %s status points and %s bought in a year',
              greatest(member, counterparty), sum(points), coalesce(sum(status_points), 0), coalesce(sum(allowance), 0))
FROM (SELECT e.member, e.counterparty, e.points, e.allowance, s.points AS status_points
      FROM loyalty._entries e
      LEFT JOIN (SELECT member, sequence, sum(points) AS points FROM loyalty._status_points
                 WHERE program = $1 AND member IN (SELECT member FROM marked) GROUP BY member, sequence) s
          USING (member, sequence)
      WHERE e.program = $1 AND e.kind IN ('merge_out', 'merge_in') AND EXISTS (SELECT FROM marked)) both_sides
GROUP BY least(member, counterparty), greatest(member, counterparty)
HAVING sum(points) <> 0 OR sum(status_points) <> 0 OR sum(allowance) <> 0
