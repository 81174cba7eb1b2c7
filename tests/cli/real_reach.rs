//! The real tools go further than the folder that they are started in, and must find no file of the
//! user's there.

use gleaner_testkit::Folder;

use crate::workshop::Workshop;

const BUILD: &str = r#""build": "rm -rf dist && mkdir dist && touch dist/a.js.map""#;

fn package(shop: &Workshop, folder: &str, scripts: &str) -> Folder {
    shop.tree.folder(folder).write("package.json", format!(r#"{{"scripts": {{{scripts}}}}}"#))
}

#[test]
#[ignore = "needs npm"]
fn a_build_waits_until_its_package_and_its_script_are_back_in_their_place() {
    for (leave, why, come_back) in [
        ("mv web/package.json ~", "are not in", "mv ~/package.json web"),
        ("mv web/package.json ~; echo {} > web/package.json", "script", "mv ~/package.json web"),
        ("mv web ~; ln -s ~/web web", "through a link", "rm web; mv ~/web ."),
    ] {
        let shop = Workshop::new();
        package(&shop, "", BUILD).write("dist/results.csv", "mine");
        package(&shop, "web", BUILD).write("dist/a.js.map", "");
        shop.collect(&["web/dist"]);
        shop.shell(leave);
        shop.restore().complains(1, why);
        assert!(shop.tree.has("dist/results.csv") && !shop.tree.has("web/dist"));
        shop.shell(come_back);
        shop.restore().exits(0);
        assert!(shop.tree.has("web/dist/a.js.map"));
    }
}
