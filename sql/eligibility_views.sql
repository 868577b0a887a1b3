-- What users read of eligibility.

CREATE VIEW loyalty.eligibility_rules AS
SELECT r.program, r.name, r.version, r.subject, r.expression,
       (r.options -> 'facts') || coalesce(r.used_facts, '{}') AS facts,
       r.options ->> 'message' AS message, r.options ->> 'uncertain_message' AS uncertain_message,
       NOT EXISTS (SELECT FROM loyalty._eligibility_rules later
                   WHERE later.program = r.program AND later.name = r.name
                       AND later.version > r.version) AS is_latest,
       r.defined_at
FROM loyalty._eligibility_rules r
WHERE loyalty._is_visible(r.program);
COMMENT ON VIEW loyalty.eligibility_rules IS 'Every version of every eligibility rule.';

CREATE VIEW loyalty.bindings AS
SELECT b.program, b.name AS binding, b.rule,
       coalesce((b.options ->> 'version')::integer,
                (SELECT max(r.version) FROM loyalty._eligibility_rules r
                 WHERE r.program = b.program AND r.name = b.rule)) AS rule_version,
       b.options ->> 'version' IS NOT NULL AS pinned,
       b.subject, b.options ->> 'on_uncertain' AS on_uncertain, b.options ->> 'purpose' AS purpose,
       (b.options ->> 'cache_seconds')::integer AS cache_seconds,
       trim_scale((b.options ->> 'sample_rate')::numeric) AS sample_rate,
       b.suspended_at IS NOT NULL AS suspended, b.suspended_at
FROM loyalty._bindings b
WHERE loyalty._is_visible(b.program);
COMMENT ON VIEW loyalty.bindings IS
    'Each binding, with its policy and the version of the rule that answers for it.';

CREATE VIEW loyalty.decisions AS
SELECT d.program, d.decision_id, d.decided_at, d.binding, d.subject, d.state, d.eligible, d.needs_review,
       d.reasons, d.rule, d.rule_version, d.as_of, d.consistency, d.caller, d.caller_kind, d.actor, d.order_id,
       d.explanation
FROM loyalty._decisions d
WHERE loyalty._is_visible(d.program);
COMMENT ON VIEW loyalty.decisions IS
    'Recorded eligibility decisions. They hold no facts and no values, unless the binding keeps explanations.';

CREATE VIEW loyalty.circuits AS
SELECT p.program, p.name AS provider, c.state, c.consecutive_failures, c.total_failures,
       c.last_failure_at, c.last_sqlstate, c.opened_at, c.retry_at
FROM loyalty._providers p, loyalty._circuit(p.circuit_key) c
WHERE loyalty._is_visible(p.program);
COMMENT ON VIEW loyalty.circuits IS
    'Each provider''s circuit breaker on this server, since the server started.';

CREATE VIEW loyalty.subjects AS
SELECT s.program, s.name, s.source, jsonb_strip_nulls(s.options) AS options
FROM loyalty._subjects s
WHERE loyalty._is_visible(s.program);
COMMENT ON VIEW loyalty.subjects IS 'Each subject, as define_subject was given it, with the defaults filled in.';

CREATE VIEW loyalty.providers AS
SELECT p.program, p.name, p.function, p.options
FROM loyalty._providers p
WHERE loyalty._is_visible(p.program);
COMMENT ON VIEW loyalty.providers IS 'Each provider, as define_provider was given it, with the defaults filled in.';

CREATE VIEW loyalty.purposes AS
SELECT p.program, p.name, jsonb_strip_nulls(p.options) AS options
FROM loyalty._purposes p
WHERE loyalty._is_visible(p.program);
COMMENT ON VIEW loyalty.purposes IS 'Each purpose, as define_purpose was given it.';

CREATE VIEW loyalty.logins AS
SELECT l.program, l.login, l.subject, l.id
FROM loyalty._logins l
WHERE loyalty._is_visible(l.program);
COMMENT ON VIEW loyalty.logins IS 'Each portal sign-in, with the id that it is tied to.';

-- Each definition as one document: its options, beside the other arguments of the function that defines it.
CREATE VIEW loyalty._eligibility_definitions AS
SELECT program, kind, name, jsonb_strip_nulls(options || arguments) AS definition
FROM (SELECT program, 'subject', name, options, jsonb_build_object('source', source) FROM loyalty._subjects
      UNION ALL
      SELECT program, 'provider', name, options, jsonb_build_object('function', function) FROM loyalty._providers
      UNION ALL
      (SELECT DISTINCT ON (program, name)
              program, 'eligibility', name, options, jsonb_build_object('subject', subject, 'expression', expression)
       FROM loyalty._eligibility_rules ORDER BY program, name, version DESC)
      UNION ALL
      SELECT program, 'purpose', name, options, '{}' FROM loyalty._purposes
      UNION ALL
      SELECT program, 'binding', name, options, jsonb_build_object('rule', rule) FROM loyalty._bindings
     ) d (program, kind, name, options, arguments);

GRANT SELECT ON loyalty.eligibility_rules, loyalty.bindings, loyalty.decisions, loyalty.circuits,
    loyalty.subjects, loyalty.providers, loyalty.purposes, loyalty.logins
    TO loyalty_report, loyalty_admin;
