//! No one damaged file, odd setting or later release's word stops all collection.

use crate::support::Home;

#[test]
fn damaged_state_is_warned_of_or_passed_over_and_collection_goes_on() {
    for (script, warning) in [
        (": > burying.json", "set aside"),
        ("echo '{\"yards\": 7}' > burying.json", "set aside"),
        ("mkdir burying.json", "set aside"),
        ("mkfifo burying.json", "set aside"),
        ("mkdir -p attic/1-NOW-0; : > attic/1-NOW-0/record.json", "cannot be undone"),
        ("head -c 99 /dev/zero > clock.json", ""),
    ] {
        let home = Home::new();
        let script = script.replace("NOW", &jiff::Timestamp::now().as_millisecond().to_string());
        home.state_folder().shell(&script);
        let warnings = home.collect(&[])["warnings"].clone();
        assert_eq!(
            warnings.as_array().unwrap().len(),
            usize::from(!warning.is_empty()),
            "{script}"
        );
        assert!(warnings.to_string().contains(warning), "{script}: {warnings}");
        assert!(!home.state_folder().has("burying.json"));
        home.undo();
        assert!(home.ordinary.has("src"));
    }
}

#[test]
fn a_setting_past_a_limit_is_refused_by_its_key() {
    let long = "?".repeat(300_000);
    let nested = format!("{}a{}", "{a,".repeat(400), "}".repeat(400));
    let many = format!("'{}',\n", "*?".repeat(2_000)).repeat(200);
    let home = Home::new();
    for (config, key) in [
        (format!("[trees]\ndisposable = [\n'{long}']"), "trees.disposable"),
        (format!("[trees]\ndisposable = [{many}]"), "trees.disposable"),
        (format!("keep = ['~/{long}']"), "keep"),
        (format!("keep = ['~/{nested}']"), "keep"),
        (format!("branches.include = ['{long}']"), "branches.include"),
        (format!("trees.places = ['~/{long}']"), "trees.places"),
        (
            format!("[store.a]\nroot = '~/a'\nbucket.b.entries = '{long}'"),
            "store.a.bucket.b.entries",
        ),
        (format!("[outputs.rule.a]\nfolder = 'a'\ninside = '{long}'"), "outputs.rule.a.inside"),
        (format!("outputs.after = '{long}'"), "outputs.after"),
    ] {
        home.write_config(&config);
        let refused = home.run(&["apply", "--yes"]).complains(2, &format!("(in {key})"));
        assert!(refused.stderr.len() < 2_000 && home.ordinary.has("target"));
    }
    home.write_config(
        "trees.after = '500000000000 years'\nsessions.abandon_after = '500000000000 years'",
    );
    for _ in 0..2 {
        home.apply(&[]);
    }
}

#[test]
fn a_flag_does_not_revive_what_is_off() {
    let home = Home::new();
    home.repository.with_outputs().git(["branch", "claude/merged"]);
    home.age(40);
    let options = ["--older-than", "7d", "--checkouts"];
    home.write_config("outputs.after = 0\nbranches.after = 'off'");
    home.run(&[&["apply", "--yes"], &options[..]].concat()).exits(0);
    assert!(home.ordinary.has("target") && home.repository.has("target"));

    home.write_config(
        "trees.after = 'off'\nbranches.after = 'off'\noutputs.checkouts_after = 'off'",
    );
    let receipt = home.apply(&options);
    receipt.assert_reason(&home.ordinary, "within-limits");
    receipt.assert_branch("claude/merged", "within-limits");
    assert!(home.repository.has("target"));
}

#[test]
fn a_receipt_in_a_later_releases_words_is_logged_and_undone() {
    for (known, later) in [
        (r#""reproducible""#, r#""recycled""#),
        (r#""kind":"output""#, r#""kind":"volume""#),
        (r#""outcome":"removed""#, r#""outcome":"recycled""#),
        (r#""action":"apply""#, r#""action":"prune", "more": [1]"#),
        (r#""items":["#, "torn"),
    ] {
        let home = Home::new();
        home.collect(&[]);
        let update = "UPDATE runs SET receipt = replace(receipt, ?1, ?2) WHERE instr(receipt, ?1)";
        assert_eq!(home.ledger().execute(update, [known, later]).unwrap(), 1);
        assert_eq!(home.run(&["log", "--json"]).exits(0).json()["runs"][0]["run"], "1");
        let shown = home.run(&["log", "1"]).complains(0, "does not understand all").stdout;
        assert_eq!(shown.contains("recycled: idle"), known.contains("reproducible"), "{shown}");
        home.undo();
        assert!(home.ordinary.has("src"), "{later}");
        home.collect(&[]);
    }
}

#[test]
fn a_record_that_is_written_again_keeps_what_a_later_release_added() {
    let home = Home::new();
    home.collect(&[]);
    let parcel = home.state_folder().join("attic").read_dir().unwrap().next().unwrap();
    let file = parcel.unwrap().path().join("record.json");
    let read =
        || serde_json::from_slice::<serde_json::Value>(&std::fs::read(&file).unwrap()).unwrap();
    let mut record = read();
    record["later"] = 1.into();
    record["trees"][0]["later"] = 2.into();
    // As after a run that was killed, so that the next one has to settle it.
    record["finished"] = false.into();
    std::fs::write(&file, record.to_string()).unwrap();
    home.run(&["apply", "--yes"]).exits(0);
    record["finished"] = true.into();
    assert_eq!(read(), record);
}

#[test]
fn a_unit_whose_member_cannot_be_looked_at_is_put_together_again() {
    let home = Home::new();
    let app = home.folder("app").write("talks/a.json", "talk").write("files/a", "companion");
    let identity = |path: &str| gleaner_fs::stat(&app.join(path)).unwrap().identity().to_string();
    let members = ["talks/a.json", "files/a"].map(|path| (app.join(path), identity(path)));
    let state = home.state_folder();
    state.write(
        "burying.json",
        serde_json::json!({"yards": [&*state], "units": [members]}).to_string(),
    );
    state.rename(&members[0].0, format!(".gleaner-grave-{}", members[0].1));
    app.chmod("files", 0);
    home.drop_privileges();
    home.apply(&[]);
    assert_eq!(app.read("talks/a.json"), "talk");
}
