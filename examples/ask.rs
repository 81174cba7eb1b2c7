//! Asks the library what the command line would with the same words, so that the benchmarks can time the two
//! side by side. It changes nothing.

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
    let items = match words.first().map(String::as_str) {
        Some("scan") => gleaner.scan(&request, &())?.items.len(),
        Some("why") => gleaner.why(&request.paths[0], &Request::default(), &())?.items.len(),
        Some("remove") => gleaner.scan(&Request::removing(request.paths), &())?.items.len(),
        Some("log") => gleaner.runs()?.len(),
        _ => return Err("usage: ask scan|why|remove PATH, or ask log".into()),
    };
    println!("{items}");
    Ok(())
}
