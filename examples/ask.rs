//! Asks the library what the command line would with the same words, so that the benchmarks can time the two
//! side by side.

#![expect(clippy::disallowed_methods, reason = "a program's main reads the environment")]

use gleaner_core::{Environment, Gleaner, Request};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = std::env::current_dir()?;
    let gleaner = Gleaner::open(
        Environment::new(std::env::vars_os(), folder, std::time::SystemTime::now)?,
        None,
    )?;
    let words: Vec<_> = std::env::args().skip(1).collect();
    let mut request = Request::default();
    request.paths.extend(words.last().map(Into::into));
    let phrase: Vec<_> = words.iter().map(String::as_str).collect();
    let items = match phrase[..] {
        ["scan", _] => gleaner.scan(&request, &())?.items.len(),
        ["why", _] => gleaner.why(&request.paths[0], &Request::default(), &())?.items.len(),
        ["remove", "--yes", _] => {
            gleaner.apply(&Request::removing(request.paths), None, &())?.items.len()
        }
        ["undo", "--yes"] => gleaner.undo(None, &())?.items.len(),
        ["pin", _] => gleaner.pin(&request.paths[0]).map(|_| 1)?,
        ["session", "list"] => gleaner.sessions()?.len(),
        ["shelf"] => gleaner.shelf()?.entries.len(),
        ["log"] => gleaner.runs()?.len(),
        _ => return Err(
            "usage: ask scan|why|remove --yes|pin PATH, or ask undo --yes|session list|shelf|log"
                .into(),
        ),
    };
    println!("{items}");
    Ok(())
}
