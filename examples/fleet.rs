//! Makes the repository that `benches/run branches` measures, in the empty folder that it is given.

fn main() {
    let folder = std::env::args_os().nth(1).expect("usage: fleet FOLDER");
    gleaner_testkit::fleet::populate(&gleaner_testkit::Sandbox::lasting(folder.as_ref()));
}
