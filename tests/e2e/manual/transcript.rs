//! Runs the `console` blocks of a page, and checks or rewrites the output that they show.
//! docs/development.md describes the conventions for authors.

use std::fs;

use k8s_openapi::jiff::Timestamp;
use testbed::{Cluster, programs};

use super::{read, search_path};

const PROMPT: &str = "$ ";
const FENCE: &str = "```";
const SHOW_EXIT_CODE: &str = "echo $?";

/// A command in a `console` block, with the output that the page shows for it.
struct Step<'a> {
    command: &'a str,
    shown: String,
}

/// Checks the page's output against `cluster`, or rewrites it if `UPDATE_DOCS` is set.
/// `before_command` gets each command before it runs, and can prepare the cluster for it.
pub fn check(page: &str, cluster: &Cluster, before_command: impl FnMut(&str)) {
    let written = read(page);
    let actual = replay(&written, cluster, before_command);
    if actual == written {
        return;
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(programs::root().join(page), actual).unwrap();
        return;
    }
    let same = written
        .lines()
        .zip(actual.lines())
        .take_while(|(old, new)| old == new)
        .count();
    let excerpt = |text: &str| {
        text.lines()
            .skip(same)
            .take(12)
            .collect::<Vec<_>>()
            .join("\n")
    };
    panic!(
        "{page}:{} shows:\n{}\n\nbut the command prints:\n{}\n\n\
         To accept that, run: UPDATE_DOCS=1 cargo test --test e2e manual::",
        same + 1,
        excerpt(&written),
        excerpt(&actual)
    );
}

/// Whether a page shows any command with its output, in a form that `check` runs or not.
pub fn shows_commands(page: &str) -> bool {
    page.lines().any(is_transcript_line)
}

fn is_transcript_line(line: &str) -> bool {
    let line = line.trim_start();
    line.starts_with(PROMPT) || line.starts_with("```console")
}

/// Returns the page with the real output under each command.
fn replay(page: &str, cluster: &Cluster, mut before_command: impl FnMut(&str)) -> String {
    let mut result = String::new();
    let mut lines = page.lines();
    while let Some(line) = lines.next() {
        result += &format!("{line}\n");
        let Some(language) = line.strip_prefix(FENCE) else {
            assert!(!is_transcript_line(line), "this would not be run: {line}");
            continue;
        };
        let body: Vec<&str> = lines.by_ref().take_while(|line| *line != FENCE).collect();
        if language == "console" {
            result += &run_block(&steps(&body), cluster, &mut before_command);
        } else {
            let text: String = body.iter().map(|line| format!("{line}\n")).collect();
            assert!(!shows_commands(&text), "this would not be run:\n{text}");
            if let Some(name) = file_name(language, &body) {
                cluster.files.write(name, &text);
            }
            result += &text;
        }
        result += &format!("{FENCE}\n");
    }
    result
}

/// The file that a `yaml` block names in its first line, as in `# policies/gpu.yaml`.
fn file_name<'a>(language: &str, body: &[&'a str]) -> Option<&'a str> {
    let comment = body.first()?.strip_prefix("# ")?;
    (language == "yaml" && comment.ends_with(".yaml")).then_some(comment)
}

fn steps<'a>(body: &[&'a str]) -> Vec<Step<'a>> {
    let mut steps: Vec<Step> = Vec::new();
    for line in body {
        if let Some(command) = line.strip_prefix(PROMPT) {
            steps.push(Step {
                command,
                shown: String::new(),
            });
        } else {
            let step = steps
                .last_mut()
                .expect("a console block must begin with a command");
            step.shown += &format!("{line}\n");
        }
    }
    steps
}

fn run_block(steps: &[Step], cluster: &Cluster, before_command: &mut impl FnMut(&str)) -> String {
    let mut result = String::new();
    let mut exit_code = 0;
    for (index, Step { command, shown }) in steps.iter().enumerate() {
        before_command(command);
        // Each command has its own shell, so the subshell restores `$?` from the previous one.
        let script = format!("exec 2>&1; (exit {exit_code}); {command}");
        let shell = cluster
            .invoke("sh")
            .args(["-c", &script])
            .env("PATH", &search_path());
        // Log lines begin with the time, so a page cannot show them.
        let outcome = shell.env("POOLKEEPER_LOG_LEVEL", "warn").run();
        exit_code = outcome.code.expect("a signal ended the command");

        // Without this check, an update would write a broken example's error into the page.
        let reports_findings = exit_code == 1 && command.starts_with("poolkeeper ");
        let shows_code = steps
            .get(index + 1)
            .is_some_and(|next| next.command == SHOW_EXIT_CODE);
        let printed = outcome.stdout;
        assert!(
            exit_code == 0 || reports_findings || shows_code,
            "`{command}` exited with {exit_code}:\n{printed}"
        );

        result += &format!("{PROMPT}{command}\n");
        let output = if differ_only_in_age(shown, &printed)
            || without_times(shown) == without_times(&printed)
        {
            shown
        } else {
            &printed
        };
        for line in output.lines() {
            result += &format!("{line}\n");
        }
    }
    result
}

/// Whether two kubectl tables are equal apart from a last column `AGE`, which varies between runs.
fn differ_only_in_age(shown: &str, printed: &str) -> bool {
    fn without_last_column(table: &str) -> Vec<&str> {
        table
            .lines()
            .map(|row| row.trim_end_matches(|c| c != ' '))
            .collect()
    }
    let has_age = |table: &str| {
        table
            .lines()
            .next()
            .is_some_and(|head| head.ends_with(" AGE"))
    };
    has_age(shown) && has_age(printed) && without_last_column(shown) == without_last_column(printed)
}

/// The words of `output`, with a placeholder for each timestamp.
fn without_times(output: &str) -> Vec<&str> {
    let words = output.split_inclusive([' ', '\n']);
    words
        .map(|word| match word.trim_end().parse::<Timestamp>() {
            Ok(_) => "TIME",
            Err(_) => word,
        })
        .collect()
}

#[test]
fn replay_replaces_stale_output_and_keeps_the_rest_of_the_page() {
    let page = |output: &str, code: &str| {
        format!(
            "Text.\n```yaml\n# a.yaml\nb: c\n```\n\
             ```console\n$ tail -n 1 a.yaml >&2; exit 3\n{output}\n$ echo $?\n{code}\n```\n"
        )
    };
    assert_eq!(
        replay(&page("stale", "0"), &Cluster::shared(), |_| {}),
        page("b: c", "3")
    );
}

#[test]
#[should_panic(expected = "exited with 2")]
fn replay_rejects_a_command_that_fails_unexpectedly() {
    replay(
        "```console\n$ poolkeeper drift --no-such-flag\n```\n",
        &Cluster::shared(),
        |_| {},
    );
}
