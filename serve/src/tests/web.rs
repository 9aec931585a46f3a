//! Tests of the status page and the Prometheus metrics.

use super::harness::*;

const MARKUP: &str = "<script>alert(\"x\")</script>\n\\";

fn with_markup_everywhere(harness: &Harness) -> Rm<'_> {
    let job = |serial| pb::Submission {
        job_id: format!("{MARKUP}{serial}"),
        name: format!("select salary from staff {MARKUP}"),
        user: MARKUP.into(),
        queue: MARKUP.into(),
        stages: vec![pb::StageRequest { name: MARKUP.into(), ..submission(serial).stages.remove(0) }],
        ..submission(serial)
    };
    let labelled = pb::Outcome { job_type: MARKUP.into(), ..outcome(5000.0) };
    let report = |serial| pb::Report { submission: Some(job(serial)), outcome: Some(labelled.clone()) };
    harness.observe((100..110).map(report).collect()).unwrap();
    let mut events = opening();
    events[1] = Kind::Submitted(Box::new(pb::Submitted { app: 1, submission: Some(job(1)), resumed: None }));
    let mut rm = harness.stream(MARKUP, 1);
    rm.tell(events).unwrap();
    rm
}

fn metric(text: &str, series: &str) -> f64 {
    let line =
        text.lines().find_map(|line| line.strip_prefix("yarnwise_")?.strip_prefix(series)?.strip_prefix(' '));
    line.unwrap_or_else(|| panic!("no {series} in {text}")).parse().unwrap()
}

#[test]
fn job_names_are_hidden_until_the_configuration_shows_them() {
    let harness = Harness::new("");
    let _rm = with_markup_everywhere(&harness);
    assert!(!harness.get("/").contains("salary"));
    harness.reconfigure("show_job_names = true");
    assert!(harness.get("/").contains("salary") && !harness.get("/metrics").contains("salary"));
}

#[test]
fn users_text_stays_text() {
    let harness = Harness::new("show_job_names = true");
    let _rm = with_markup_everywhere(&harness);
    let page = harness.get("/");
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script"), "{page}");
    let own_page = harness.get(&listed(&harness, "")[0]);
    assert!(own_page.contains("&lt;script&gt;") && !own_page.contains("<script"), "{own_page}");
    assert!(page.contains("default-src 'none'") && page.contains("Longest waiting"));
    assert_eq!(
        metric(&harness.get("/metrics"), r#"nodes{cluster="<script>alert(\"x\")</script>\n\\"}"#),
        1.0
    );
}

/// Returns the paths of the jobs that the page's list links to.
fn listed(harness: &Harness, query: &str) -> Vec<String> {
    let page = harness.get(&format!("/?{query}"));
    let list = page.split("Recurring jobs</h2>").nth(1).unwrap().split("<h2").next().unwrap();
    list.split("href=\"jobs/").skip(1).map(|rest| format!("/jobs/{}", &rest[..16])).collect()
}

fn of_team(serial: u64, name: &str, user: &str, queue: &str) -> pb::Report {
    let job =
        pb::Submission { name: name.into(), user: user.into(), queue: queue.into(), ..submission(serial) };
    pb::Report { submission: Some(job), ..report(serial, 1000.0) }
}

#[test]
fn a_search_finds_jobs_by_user_and_queue_and_by_name_only_where_names_show() {
    let harness = Harness::new("");
    let jobs = [
        ("Daily Sales", "etl", "root.prod.etl"),
        ("scores", "ml", "root.prod.ml"),
        ("sales model", "ml", "lab"),
    ];
    harness
        .observe(
            (0..).zip(jobs).map(|(serial, (name, user, queue))| of_team(serial, name, user, queue)).collect(),
        )
        .unwrap();
    let counts = |queries: [&str; 4]| queries.map(|query| listed(&harness, query).len());
    assert_eq!(counts(["", "user=ml", "queue=prod", "queue=etl&user=ml"]), [3, 2, 2, 0]);
    assert_eq!(listed(&harness, "q=run-2"), listed(&harness, "queue=lab"));
    assert!(listed(&harness, "q=sales").is_empty() && harness.get("/").contains("show_job_names = true"));
    harness.reconfigure("show_job_names = true");
    assert_eq!(counts(["q=sales", "q=SALES+daily", "q=sales&queue=lab", "q=%22%3E%ff"]), [2, 1, 1, 0]);
    assert!(
        !harness.get("/").contains("show_job_names")
            && !harness.get("/?q=%22%3E%3Cscript").contains("<script")
    );
}

#[test]
fn a_long_list_comes_in_pages_that_leave_no_job_out() {
    let harness = Harness::new("");
    harness
        .observe((0..70).map(|serial| of_team(serial, "load", &format!("user-{serial}"), "")).collect())
        .unwrap();
    let all: std::collections::BTreeSet<String> =
        ["", "skip=50"].iter().flat_map(|query| listed(&harness, query)).collect();
    assert!(
        all.len() == 70
            && harness.get("/").contains("skip=50")
            && !harness.get("/?skip=50").contains("skip=100")
    );
    assert!(listed(&harness, &format!("skip={}", usize::MAX)).is_empty());
}

#[test]
fn a_jobs_page_has_its_runs_kills_advice_and_savings_by_day() {
    let harness = Harness::new("");
    let on_day = |day: u64| {
        let mut report = report(day, 1000.0);
        report.submission.as_mut().unwrap().submit_time_ms = Some(NOW + day as i64 * 86_400_000);
        report.outcome.as_mut().unwrap().stages[0].killed_at_mb = (day == 29).then_some(4096);
        report
    };
    harness.observe((0..30).map(on_day).collect()).unwrap();
    let page = harness.get(&listed(&harness, "")[0]);
    assert_eq!((page.matches("<td>run-").count(), page.matches(" in shadow\">").count()), (20, 30));
    assert!(page.contains("<td>run-29") && page.contains("with a kill at 4,096 MiB"), "{page}");
    assert!(
        page.contains("<td>memory_mb") && page.contains("2023-11-14") && !page.contains("nightly"),
        "{page}"
    );
    for path in ["/jobs/0000000000000000", "/jobs/x", "/jobs/"] {
        assert_eq!(&harness.get(path)[9..12], "404", "{path}");
    }
    assert_eq!(&Harness::with_token("['monitor']").get("/jobs/0000000000000000")[9..12], "401");
}

#[test]
fn a_jobs_page_warns_only_if_the_job_needs_more_memory_than_it_asks_for() {
    for (peak_mb, is_short) in [(1000.0, false), (6000.0, true)] {
        let harness = Harness::new("");
        harness.observe((0..30).map(|serial| report(serial, peak_mb)).collect()).unwrap();
        let page = harness.get(&listed(&harness, "")[0]);
        assert_eq!(page.contains("needs more memory than it asks for"), is_short, "{page}");
    }
}

#[test]
fn metrics_tell_the_realised_kill_rate_slack_drift_and_latency() {
    let harness = Harness::new("");
    let on_advice = |serial, peak_mb| {
        let mut outcome = outcome(peak_mb);
        outcome.stages[0].advised_mb = Some(1024);
        pb::Report { submission: Some(submission(serial)), outcome: Some(outcome) }
    };
    harness.observe((0..30).map(|serial| on_advice(serial, 768.0)).collect()).unwrap();
    harness.observe((30..40).map(|serial| on_advice(serial, 1500.0)).collect()).unwrap();
    harness.stream("east", 1).tell(opening()).unwrap();

    let text = harness.get("/metrics");

    assert!((metric(&text, r#"kill_rate{mode="live"}"#) - 0.25).abs() < 0.01);
    assert!((metric(&text, r#"slack{mode="live"}"#) - 0.25).abs() < 1e-9);
    assert!(metric(&text, r#"drift{target="memory"}"#) > 0.01);
    let counts =
        ["decision_seconds_count", "heartbeats_total", "placements_total", r#"kills_total{mode="live"}"#];
    assert_eq!(counts.map(|series| metric(&text, series)), [1.0, 1.0, 2.0, 10.0]);
}

#[test]
fn a_browser_can_only_read_and_only_under_a_loopback_name() {
    let harness = Harness::new("");
    let status = |request_line, host| harness.http(request_line, host)[9..12].to_owned();
    assert_eq!(status("GET /", "127.0.0.1:9470"), "200");
    assert_eq!(status("GET /", "rebound.example"), "403");
    assert_eq!(status("POST /", "localhost"), "405");
    assert_eq!(status("POST /yarnwise.v1.Admin/SetSizing", "localhost"), "404");
}
