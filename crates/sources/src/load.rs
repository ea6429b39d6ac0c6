//! Loads one input: a folder of files, or an archive.

use capsql_core::error::{At, Result, fail};
use futures::{StreamExt, TryStreamExt, stream};

use crate::archive::{Archive, is_archive};
use crate::audit::{self, Finding, Reporting};
use crate::files::{EMPTY_EXPORT, ListedParts, Loader, Opened, Request, TRUNCATED_EXPORT, Wanted, reason_to_skip};
use crate::kind::ARCHIVED_TABLES;
use crate::location::{self, export_of};
use crate::options::Input;
use crate::stores::without_secrets;
use crate::tables::Source;

const LEFT_OVER: &str = "parts of an earlier delivery left out, which its manifest no longer lists";

impl Loader<'_> {
    pub async fn load(&self, input: &Input, wanted: Wanted) -> Result<Source> {
        let shown = without_secrets(&input.location);
        let zone = input.reading.zone.clone().unwrap_or_else(|| self.options.zone.clone());
        let request = Request { label: format!("{}={shown}", input.name), input: input.clone(), wanted, zone };
        let listed = location::list(&input.location, self.options.store_auth, &self.runtime).await.at(&shown)?;
        if is_archive(&listed) {
            return self.load_archive(request).await.at(&shown);
        }
        let (mut findings, mut data) = (Vec::new(), Vec::new());
        let parts = ListedParts::of(&listed).await?;
        for found in &listed {
            match reason_to_skip(found).or(parts.is_left_over(found).then_some((LEFT_OVER, Reporting::Everywhere))) {
                Some((problem, reporting)) => {
                    findings.push(Finding::new(&request.label, problem, 1, &found.shown).reported(reporting))
                }
                None => data.push(found),
            }
        }
        let opened = stream::iter(&data).map(|found| self.open(found, &request)).buffered(self.options.threads);
        let opened: Vec<Opened> = opened.try_collect().await?;
        // A list of settings, such as deadlines, may well be empty.
        let is_history = ARCHIVED_TABLES.contains(&input.name.as_str()) || !request.wanted.warns_of_others;
        if is_history && opened.iter().all(|(_, rows, _)| *rows == 0) {
            findings.push(Finding::new(&request.label, EMPTY_EXPORT, 1, &shown).reported(Reporting::AuditOnly));
        }
        let mut files = Vec::new();
        for (place, (file, _, mut more)) in opened.into_iter().enumerate() {
            // A file that reached the row limit is not truncated if the export continues in the next file.
            if data.get(place + 1).is_some_and(|next| export_of(&next.shown) == export_of(&file.shown)) {
                more.retain(|finding| finding.problem != TRUNCATED_EXPORT);
            }
            files.push(file);
            findings.extend(more);
        }
        // A `--table` can be any file, not only a query's result, so its number of rows is no reason for doubt.
        let findings = audit::refuse_doubts(findings, input.reading.is_trusted || request.wanted.columns.is_empty())?;
        if files.is_empty() {
            fail!(
                "{shown}: it holds no data files, only empty, hidden or other ones such as {}. Check the location",
                listed[0].shown
            );
        }
        let (label, zone) = (request.label.clone(), request.zone.clone());
        Ok(Source { label, zone, files, findings, is_clean: false, is_trusted: input.reading.is_trusted })
    }

    async fn load_archive(&self, Request { input, wanted, label, zone }: Request) -> Result<Source> {
        let table = if wanted.columns.is_empty() { "tasks" } else { &input.name };
        if !ARCHIVED_TABLES.contains(&table) {
            fail!("it is an archive, which holds {}. Read it with --source tasks=...", ARCHIVED_TABLES.join(", "));
        }
        let archive = Archive::open(&input.location, self.options.store_auth, &self.runtime).await?;
        archive.refuse_damage()?;
        archive.doubts().into_iter().for_each(|doubt| self.work.statement.warn(format!("{label}: {doubt}")));
        let files = archive.open_files(&archive.files(table))?;
        let is_clean = archive.is_free_of_duplicates();
        Ok(Source { label, zone, files, findings: Vec::new(), is_clean, is_trusted: true })
    }
}
