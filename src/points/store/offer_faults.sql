-- What `verify` finds wrong with the uses of offers in program $1. A purchase counts for its buyer unless plain refunds
-- have taken all of it back.
SELECT 'offer_uses', buyer, format('the uses of offer %L: stored %s, expected %s', offer, sum(stored), sum(expected))
FROM (
    SELECT member AS buyer, offer, uses AS stored, 0 AS expected FROM loyalty._offer_uses WHERE program = $1
    UNION ALL
    SELECT coalesce(e.counterparty, e.member), e.offer, 0, 1
    FROM loyalty._entries e
    WHERE e.program = $1 AND e.offer IS NOT NULL
      -- This spares a program that never had offers a pass over its ledger.
      AND EXISTS (SELECT FROM loyalty._program_versions WHERE program = $1 AND settings ? 'buy_offers')
      AND e.bought > (SELECT coalesce(sum(r.asked / 1000 * 1000), 0) FROM loyalty._entries r
                      WHERE (r.program, r.member, r.parent) = (e.program, e.member, e.key)
                        AND r.kind = 'purchase_refund')
) both_sides
GROUP BY buyer, offer
HAVING sum(stored) <> sum(expected)
