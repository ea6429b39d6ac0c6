//! The commands on an archive.

use capsql_core::error::{Error, Result, fail};
use capsql_core::output::{InputName, Printer, note, refuse_to_replace_an_input};
use capsql_sources::{self as sources, Days, is_same_place};

use crate::settings::Settings;

pub fn collect(mut settings: Settings, location: &str, replaced: Option<Days>) -> Result<()> {
    refuse_to_write_into(location, &settings)?;
    // A project may list this archive as a source. It is left out, because it may not exist yet.
    settings.inputs.sources.retain(|input| !is_same_place(&input.location, location));
    settings.inputs.tables.retain(|input| !is_same_place(&input.location, location));
    settings.inputs.sources.iter_mut().for_each(|input| input.reading.is_archived = true);
    let (engine, mut printer) = (settings.engine()?, Printer::new(&settings.output()));
    let session = settings.open_session(&engine)?;
    let counts = engine
        .run(async |work| sources::collect(&session.context, location, replaced, &settings.inputs, work).await)?;
    printer.print(&counts)?;
    printer.finish()
}

pub fn verify(mut settings: Settings, location: &str, repairs: bool) -> Result<()> {
    refuse_to_write_into(location, &settings)?;
    // Only the archive is read, so a broken source must not stop the command.
    settings.inputs.sources.clear();
    settings.inputs.tables.clear();
    settings.inputs.demo = None;
    let (engine, auth) = (settings.engine()?, settings.inputs.store_auth);
    let mut printer = Printer::new(&settings.output());
    let session = settings.open_session(&engine)?;
    let faults = engine.run(async |work| sources::verify(&session.context, location, repairs, auth, work).await)?;
    printer.print(&faults).and_then(|()| printer.finish()).or_else(Error::unless_closed_pipe)?;
    match (faults.total, repairs) {
        (0, _) => note("the archive is whole"),
        (_, true) => note("the archive is repaired"),
        (count, false) => fail!("faults in the archive: {count}. Restore those files from a copy, or give --repair"),
    }
    Ok(())
}

fn refuse_to_write_into(location: &str, settings: &Settings) -> Result<()> {
    let archive = [InputName { name: "the archive".to_owned(), location: location.to_owned() }];
    settings.output_file.iter().try_for_each(|path| refuse_to_replace_an_input(&path.to_string_lossy(), &archive))
}
