//! Takes the README's picture: `gleaner ui` in the playground, on a small disk of its own.
//! Needs root and tmux. Usage: `cargo run --example screenshot target/debug/gleaner > docs/ui.svg`

use gleaner_testkit::{Mounted, Sandbox, playground, succeed};

fn main() {
    let program = std::env::args_os().nth(1).expect("the path of gleaner");
    let program = gleaner_fs::real_path(program).expect("gleaner has been built");
    let sandbox = Sandbox::new();
    let _disk = Mounted::tmpfs(&sandbox.folder(""), "380m");
    playground::populate(&sandbox);

    let tmux = |arguments: &[&str]| {
        succeed(
            sandbox.command("tmux").args(["-u", "-f", "/dev/null", "-S", "tmux"]).args(arguments),
        )
    };
    let pause = || std::thread::sleep(std::time::Duration::from_secs(2));
    tmux(&["new-session", "-d", "-x", "96", "-y", "30", &program.to_string_lossy(), "ui"]);
    pause();
    tmux(&["send-keys", "j", "Space", "j", "Space", "l"]);
    pause();
    let screen = tmux(&["capture-pane", "-peN"]);
    tmux(&["kill-server"]);
    print!("{}", anstyle_svg::Term::new().palette(anstyle_svg::WIN10_CONSOLE).render_svg(&screen));
}
