//! Job files, those that ship included.

use std::path::Path;

use serde_json::json;

use super::{Finished, Running, Scratch};

fn shipped(name: &str) -> Finished {
    Running::start(Path::new(env!("CARGO_MANIFEST_DIR")), &format!("run config/{name}")).finish()
}

#[test]
fn the_demo_finds_the_big_dipper() {
    let [found] = &shipped("demo.toml").json()[..] else { panic!("not exactly one match") };
    let names: Vec<_> = found["members"].as_array().unwrap().iter().map(|pair| &pair[0]).collect();
    assert_eq!(names, ["Dubhe", "Merak", "Phecda", "Megrez", "Alioth", "Mizar", "Alkaid"]);
    assert_eq!((&found["members"][0][1], &found["mirrored"]), (&json!("HIP 54061"), &json!(false)));
}

#[test]
fn every_shipped_job_runs_as_it_is() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("config");
    let names =
        folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let jobs: Vec<_> = names.filter(|name| name.ends_with(".toml")).collect();
    assert!(jobs.len() >= 4);
    for job in jobs {
        assert!(!shipped(&job).ok().is_empty(), "{job}");
    }
    assert_eq!(shipped("orion.toml").json()[0]["members"][0], "Betelgeuse");
}

#[test]
fn the_shipped_questions_find_what_their_data_holds() {
    let column = |job: &str, pointer: &str| -> Vec<_> {
        shipped(job).json().iter().map(|line| line.pointer(pointer).unwrap().clone()).collect()
    };
    assert_eq!(column("transients.toml", "/left/id"), ["alert-2"]);
    assert_eq!(column("encounters.toml", "/pairs"), [4, 6]);
    assert_eq!(column("geofence.toml", "/event").len(), 6);
    assert_eq!(column("quasars.toml", "/members").len(), 1);
}

#[test]
fn keys_are_flags_and_paths_are_relative_to_the_file() {
    let job = r#"
        left = "a.csv"
        right = "../b.csv"
        within = 1.5
        left_fields = { x = "east", y = "north" }
        region = "spatial2"
        left-extent = [-5, -5, 5, 5]
        right-extent = "-5,-5,5,5"
        emit = "ids"
        count = false
        output = "out.csv"
    "#;
    let scratch = Scratch::with(&[
        ("job/it.toml", job),
        ("job/a.csv", "east,north\n0,0\n"),
        ("b.csv", "x,y\n1,1\n"),
    ]);
    scratch.run("run job/it.toml").ok();
    assert_eq!(scratch.read("job/out.csv"), "left,right\n1,1\n");
    assert_eq!(scratch.run("run job/it.toml --within 1 -o - --count").ok(), ["0"]);
    scratch.run("run job/it.toml -o job/it.toml").expect(2, &["would overwrite"]);
}

#[test]
fn a_list_in_a_table_is_one_value() {
    let job = "feed = 'a.csv'\nside = { k = ['a', 'b'] }\nwithin = 1\ncount = true";
    let scratch = Scratch::with(&[("job.toml", job), ("a.csv", "k,x,y\na,0,0\nb,0,0\n")]);
    assert_eq!(scratch.run("run job.toml").ok(), ["1"]);
}

#[test]
fn a_faulty_job_says_where() {
    let scratch = Scratch::with(&[]);
    for (job, cause) in [
        ("left = 'a'\nright = 'b'\nwithn = 1", "\"withn\" is not an option"),
        ("left = 'a'\nright = 'b'\nspan = 5", "--span"),
        ("left = 'a'\nright = 'b'\nwithin = ", "line 3"),
        ("within = 1", "`left` and `right`"),
    ] {
        scratch.write("job.toml", job);
        scratch.run("run job.toml").expect(2, &["job.toml", cause]);
    }
    scratch.run("run absent.toml").expect(1, &["absent.toml"]);
}

/// Those on the shipped data are run. The rest name feeds that are not here, so they are only parsed.
#[test]
fn the_commands_in_the_manual_work() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let scratch = Scratch::with(&[]);
    for file in root.join("config/data").read_dir().unwrap().map(|entry| entry.unwrap()) {
        let name = format!("config/data/{}", file.file_name().display());
        scratch.write(&name, std::fs::read(file.path()).unwrap());
    }
    let pages = root.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|it| it.extension().unwrap() == "md").chain([root.join("README.md")]);
    let mut counts = [0; 2];
    for text in pages.map(|page| std::fs::read_to_string(page).unwrap().replace("\\\n", "")) {
        let blocks = text.split("```sh").skip(1).map(|it| it.split("```").next().unwrap());
        let commands =
            blocks.flat_map(str::lines).filter_map(|it| it.trim().strip_prefix("conjunct "));
        for command in commands.filter(|it| !it.contains("DISTANCE")) {
            let quoted = |(at, part): (usize, &str)| {
                if at % 2 == 1 { part.replace(' ', "~") } else { part.into() }
            };
            let command: String = command.split('\'').enumerate().map(quoted).collect();
            let is_shipped = command.contains("config/data/") && !command.contains("://");
            scratch.run(&format!("{command} {}", if is_shipped { "" } else { "--help" })).ok();
            counts[usize::from(is_shipped)] += 1;
        }
    }
    assert!(counts[0] >= 10 && counts[1] >= 4, "{counts:?}");
}
