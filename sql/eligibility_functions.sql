-- Defining eligibility rules, and asking them.

CREATE TYPE loyalty.decision AS (
    binding text,
    subject text,
    state text,
    eligible boolean,
    needs_review boolean,
    reasons text[],
    message text,
    explanation jsonb,
    rule_version integer,
    as_of date,
    decision_id bigint,
    cached boolean
);
COMMENT ON TYPE loyalty.decision IS
    'An eligibility answer: state is what the rule found, and eligible what the policy makes of it.';

-- Defining

CREATE FUNCTION loyalty.define_subject(
    name text, source regclass, options jsonb DEFAULT '{}', program text DEFAULT 'default')
RETURNS void
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_define_subject';
COMMENT ON FUNCTION loyalty.define_subject IS
    'Names a table or view, and its collections, for eligibility rules to read.';
GRANT EXECUTE ON FUNCTION loyalty.define_subject TO loyalty_admin;

CREATE FUNCTION loyalty.define_provider(
    name text, function regprocedure, options jsonb, program text DEFAULT 'default')
RETURNS void
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_define_provider';
COMMENT ON FUNCTION loyalty.define_provider IS
    'Names a function (ids text[]) RETURNS TABLE (id text, facts jsonb) whose facts rules can read.';
GRANT EXECUTE ON FUNCTION loyalty.define_provider TO loyalty_admin;

CREATE FUNCTION loyalty.define_eligibility(
    name text, subject text, expression text, options jsonb DEFAULT '{}', program text DEFAULT 'default')
RETURNS integer
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_define_eligibility';
COMMENT ON FUNCTION loyalty.define_eligibility IS
    'Checks an expression and keeps it as the rule''s next version, whose number it returns.';
GRANT EXECUTE ON FUNCTION loyalty.define_eligibility TO loyalty_admin;

CREATE FUNCTION loyalty.define_purpose(name text, options jsonb, program text DEFAULT 'default')
RETURNS void
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_define_purpose';
COMMENT ON FUNCTION loyalty.define_purpose IS
    'Says which callers may ask the bindings that have this purpose.';
GRANT EXECUTE ON FUNCTION loyalty.define_purpose TO loyalty_admin;

CREATE FUNCTION loyalty.bind_eligibility(
    binding text, rule text, options jsonb DEFAULT '{}', program text DEFAULT 'default')
RETURNS void
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_bind_eligibility';
COMMENT ON FUNCTION loyalty.bind_eligibility IS
    'Gives callers a name by which to ask a rule, and a policy for when it cannot tell.';
GRANT EXECUTE ON FUNCTION loyalty.bind_eligibility TO loyalty_admin;

CREATE FUNCTION loyalty.suspend_binding(binding text, program text DEFAULT 'default')
RETURNS void
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_suspend_binding';
COMMENT ON FUNCTION loyalty.suspend_binding IS
    'Makes every question to a binding raise 55000, and checkouts skip its price rules.';
GRANT EXECUTE ON FUNCTION loyalty.suspend_binding TO loyalty_admin;

CREATE FUNCTION loyalty.resume_binding(binding text, program text DEFAULT 'default')
RETURNS void
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_resume_binding';
COMMENT ON FUNCTION loyalty.resume_binding IS
    'Lifts a suspension, if the rule still has the subject it was bound with and needs no new fact.';
GRANT EXECUTE ON FUNCTION loyalty.resume_binding TO loyalty_admin;

CREATE FUNCTION loyalty.link_login(login text, subject text, id text, program text DEFAULT 'default')
RETURNS void
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_link_login';
COMMENT ON FUNCTION loyalty.link_login IS
    'Ties a portal sign-in, a role''s name or a JWT''s sub, to the one subject it may ask about.';
GRANT EXECUTE ON FUNCTION loyalty.link_login TO loyalty_admin;

CREATE FUNCTION loyalty.unlink_login(login text, subject text, program text DEFAULT 'default')
RETURNS boolean
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_unlink_login';
COMMENT ON FUNCTION loyalty.unlink_login IS
    'Unties a portal sign-in from its subject, and says whether it was tied.';
GRANT EXECUTE ON FUNCTION loyalty.unlink_login TO loyalty_admin;

-- Asking

CREATE FUNCTION loyalty.evaluate(
    binding text, subject text DEFAULT NULL, facts jsonb DEFAULT '{}', as_of date DEFAULT NULL,
    consistency text DEFAULT NULL, explanation text DEFAULT 'reasons', actor text DEFAULT NULL,
    program text DEFAULT 'default')
RETURNS loyalty.decision
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_evaluate';
COMMENT ON FUNCTION loyalty.evaluate IS
    'Decides whether a subject is eligible, says why, and records the decision.';
GRANT EXECUTE ON FUNCTION loyalty.evaluate TO loyalty_app, loyalty_console, loyalty_portal, loyalty_admin;

CREATE FUNCTION loyalty.evaluate_batch(requests jsonb, program text DEFAULT 'default')
RETURNS SETOF loyalty.decision
LANGUAGE c VOLATILE ROWS 10 AS 'MODULE_PATHNAME', 'loyalty_evaluate_batch';
COMMENT ON FUNCTION loyalty.evaluate_batch IS
    'Answers 1 to 50 objects that hold the arguments of evaluate, in their order.';
GRANT EXECUTE ON FUNCTION loyalty.evaluate_batch
    TO loyalty_app, loyalty_console, loyalty_portal, loyalty_admin;

CREATE FUNCTION loyalty.is_eligible(
    binding text, subject text, facts jsonb DEFAULT '{}', as_of date DEFAULT NULL,
    program text DEFAULT 'default')
RETURNS boolean
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_is_eligible';
COMMENT ON FUNCTION loyalty.is_eligible IS
    'True or false, for a WHERE clause. Never recorded and never cached.';
GRANT EXECUTE ON FUNCTION loyalty.is_eligible TO loyalty_app, loyalty_console, loyalty_portal, loyalty_admin;

CREATE FUNCTION loyalty.population(
    binding text, as_of date DEFAULT NULL, facts jsonb DEFAULT '{}', program text DEFAULT 'default')
RETURNS TABLE (subject text, state text, eligible boolean, needs_review boolean, reasons text[])
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_population';
COMMENT ON FUNCTION loyalty.population IS
    'Judges every subject of a binding in one pass, and records nothing.';
GRANT EXECUTE ON FUNCTION loyalty.population TO loyalty_report, loyalty_admin;

CREATE FUNCTION loyalty.try_eligibility(
    subject text, expression text, id text, facts jsonb DEFAULT '{}', as_of date DEFAULT NULL,
    options jsonb DEFAULT '{}', program text DEFAULT 'default')
RETURNS loyalty.decision
LANGUAGE c VOLATILE AS 'MODULE_PATHNAME', 'loyalty_try_eligibility';
COMMENT ON FUNCTION loyalty.try_eligibility IS
    'Judges one subject by a draft expression, with a full explanation, no policy and no record.';
GRANT EXECUTE ON FUNCTION loyalty.try_eligibility TO loyalty_report, loyalty_admin;

-- The view circuits calls this function. A view's functions run with the rights of whoever reads the view, so
-- those roles need the grant. They cannot read a provider's key, and so cannot use the function on its own.
CREATE FUNCTION loyalty._circuit(key bigint)
RETURNS TABLE (state text, consecutive_failures bigint, total_failures bigint, last_failure_at timestamptz,
               last_sqlstate text, opened_at timestamptz, retry_at timestamptz)
LANGUAGE c VOLATILE ROWS 1 AS 'MODULE_PATHNAME', 'loyalty_circuit';
GRANT EXECUTE ON FUNCTION loyalty._circuit TO loyalty_report, loyalty_admin;
