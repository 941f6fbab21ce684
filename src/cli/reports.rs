//! Marks the accepted findings of a command's result, prints it, and chooses the exit code.

use std::path::Path;

use tracing::warn;

use super::allowance::{self, Allowance};
use super::exit::{self, Exit, FailOn};
use super::settings::Settings;
use crate::app::apply::PassError;
use crate::app::baseline::Baseline;
use crate::app::fleet::Fleet;
use crate::app::migration::Migration;
use crate::app::pools::PoolList;
use crate::app::validate::Validation;
use crate::app::{Error, Target};
use crate::model::diagnostic::Diagnostic;
use crate::model::report::Report;
use crate::output::{self, Format, Render, diagnostics, stdout};

/// A command's result.
pub trait Outcome: Render {
    /// Whether the command takes `--allow` and `--baseline`. If not, those settings do not apply.
    const TAKES_WAIVERS: bool = true;
    /// Whether its findings also go to standard error, where they are shown with their source.
    const LOGS_FINDINGS: bool = false;
    /// Whether an `--allow` value that matches none of its findings gets a warning.
    const LOGS_UNUSED_ALLOWANCES: bool = true;

    fn findings(&mut self) -> &mut [Diagnostic];

    fn exit(&self, fail_on: &[FailOn]) -> Exit;
}

impl Outcome for Report {
    fn findings(&mut self) -> &mut [Diagnostic] {
        &mut self.findings
    }

    fn exit(&self, fail_on: &[FailOn]) -> Exit {
        exit::for_report(self, fail_on)
    }
}

impl Outcome for Migration {
    fn findings(&mut self) -> &mut [Diagnostic] {
        &mut self.report.findings
    }

    fn exit(&self, fail_on: &[FailOn]) -> Exit {
        exit::for_migration(self.has_reached_goal(), &self.report.findings, fail_on)
    }
}

impl Outcome for Validation {
    const LOGS_FINDINGS: bool = true;
    // `validate` is also given the allowances that are meant for later commands.
    const LOGS_UNUSED_ALLOWANCES: bool = false;

    fn findings(&mut self) -> &mut [Diagnostic] {
        &mut self.warnings
    }

    fn exit(&self, fail_on: &[FailOn]) -> Exit {
        exit::for_findings(&self.warnings, fail_on)
    }
}

impl Outcome for PoolList {
    const TAKES_WAIVERS: bool = false;

    fn findings(&mut self) -> &mut [Diagnostic] {
        &mut self.findings
    }

    fn exit(&self, _: &[FailOn]) -> Exit {
        Exit::Success
    }
}

#[derive(Default)]
struct Waivers<'a> {
    allowances: &'a [Allowance],
    baseline: Baseline,
}

impl<'a> Waivers<'a> {
    fn load<T: Outcome>(
        settings: &'a Settings,
        read: impl FnOnce(&Path) -> Result<Baseline, Error>,
    ) -> Result<Self, Error> {
        if !T::TAKES_WAIVERS {
            return Ok(Self::default());
        }
        let baseline = settings.baseline.as_deref().map(read).transpose()?;
        Ok(Self {
            allowances: &settings.allow,
            baseline: baseline.unwrap_or_default(),
        })
    }

    fn mark(&self, context: Option<&str>, findings: &mut [Diagnostic]) {
        for finding in findings.iter_mut() {
            finding.waiver.allowed = allowance::is_allowed(finding, self.allowances);
        }
        self.baseline.mark(context, findings);
    }

    fn log_unused(&self, findings: &[&Diagnostic]) {
        for allowance in self.allowances {
            if !findings.iter().any(|finding| allowance.matches(finding)) {
                warn!("--allow {allowance} matches no finding of this command");
            }
        }
    }
}

/// Prints the result for one cluster. It is created before the command runs, so that a bad baseline
/// stops the command before its first write.
pub struct Printer<'a> {
    target: &'a Target,
    settings: &'a Settings,
    waivers: Waivers<'a>,
}

impl<'a> Printer<'a> {
    /// For a command that takes `--allow` and `--baseline`.
    pub fn for_cluster(target: &'a Target, settings: &'a Settings) -> Result<Self, Error> {
        Self::for_outcome::<Report>(target, settings)
    }

    pub fn for_outcome<T: Outcome>(
        target: &'a Target,
        settings: &'a Settings,
    ) -> Result<Self, Error> {
        // The current context says nothing about the cluster that a dump came from.
        let context = || match target.node_dump {
            Some(_) => settings.context.clone(),
            None => target.connection.context_name(),
        };
        Ok(Self {
            target,
            settings,
            waivers: Waivers::load::<T>(settings, |path| Baseline::for_cluster(path, context))?,
        })
    }

    pub fn mark_accepted(&self, findings: &mut [Diagnostic]) {
        self.waivers.mark(None, findings);
    }

    pub fn print<T: Outcome>(&self, mut outcome: T) -> Result<Exit, Error> {
        let findings = outcome.findings();
        self.mark_accepted(findings);
        if T::LOGS_FINDINGS {
            for finding in findings.iter() {
                diagnostics::write(finding, self.settings.log_format);
            }
        }
        if T::LOGS_UNUSED_ALLOWANCES {
            self.waivers.log_unused(&Vec::from_iter(&*findings));
        }
        let context = || self.target.context_in_use();
        stdout::write(output::render(&outcome, self.settings.output, context))?;
        Ok(outcome.exit(&self.settings.fail_on))
    }

    /// If the pass was cut short, its partial report is the only one on standard output.
    pub fn print_pass(&self, result: Result<Report, PassError>) -> Result<Exit, Error> {
        match result {
            Ok(report) => self.print(report),
            Err(PassError {
                error,
                partial_report,
            }) => {
                let Some(report) = partial_report else {
                    return Err(error);
                };
                self.print(*report)?;
                let error = self.target.error_with_connection_flags(error);
                diagnostics::write_errors(&error.0, self.settings.log_format);
                Ok(Exit::Error)
            }
        }
    }
}

/// The exit code is the highest of the clusters' own.
pub async fn print_fleet<T: Outcome>(
    read_fleet: impl Future<Output = Result<Fleet<T>, Error>>,
    settings: &Settings,
) -> Result<Exit, Error> {
    let waivers = Waivers::load::<T>(settings, Baseline::for_fleet)?;
    let mut fleet = read_fleet.await?;
    let mut exit = Exit::Success;
    let mut findings = Vec::new();
    for cluster in &mut fleet.clusters {
        let Ok(outcome) = &mut cluster.result else {
            exit = Exit::Error;
            continue;
        };
        waivers.mark(Some(&cluster.context), outcome.findings());
        exit = exit.max(outcome.exit(&settings.fail_on));
        findings.extend(&*outcome.findings());
    }
    // An allowance may be meant for a cluster that could not be read.
    if T::LOGS_UNUSED_ALLOWANCES && exit != Exit::Error {
        waivers.log_unused(&findings);
    }
    stdout::write(output::render_fleet(&fleet, settings.output))?;
    Ok(exit)
}

/// Tells a program that reads standard output why there is no result.
pub fn print_failure(error: &Error, format: Format) {
    // The errors go to standard error too, and matter more than a failure to write them here.
    let _ = stdout::write(output::render_failure(&error.0, format));
}
