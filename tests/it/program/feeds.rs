//! Presets, datagrams and brokers, and what is done with bad records.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::{Scratch, fixture, skip};

fn scratch() -> Scratch {
    Scratch::with(&[("spot.csv", "id,lon,lat,time\nspot,4.5,52.25,2026-01-02T03:04:05Z\n")])
}

#[test]
fn each_preset_avoids_its_feeds_traps() {
    let sbs = "\r\nMSG,1,1,1,4CA2D6,1,2026/01/02,03:04:05.000,2026/01/02,03:04:05.100,RYR1 ,,,,,,,,,,,0\r\n\r\n\
        AIR,,1,1,4CA2D6,1,2026/01/02,03:04:05.000,2026/01/02,03:04:05.100\r\n\
        MSG,3,1,1,4001E2,1,2026/01/02,03:04:05.000,2026/01/02,03:04:05.100,,37000,,,52.25,4.5,,,0,,0,0\r\n";
    let readsb = r#"{"now" : 1767323045.0,"hex":"4001e2","lat":52.25,"lon":4.5}
        {"now" : 1767323045.0,"hex":"aaaaaa","lastPosition":{"lat":52.25,"lon":4.5}}"#;
    let catcher = r#"{"class":"AIS","rxtime":"20260102030405","scaled":true,"type":1,"mmsi":244000001,"lon":4.5,"lat":52.25,"second":5}
        {"class":"AIS","rxtime":"20260102030405","scaled":true,"type":1,"mmsi":2,"lon":181.000015,"lat":91.000008}
        {"class":"AIS","rxtime":"20260102030405","scaled":true,"type":8,"mmsi":3,"lon":4.5,"lat":52.25}
        {"class":"TPV","rxtime":"20260102030405","lon":4.5,"lat":52.25}"#;
    let gpsd = r#"{"class":"VERSION","release":"3.25"}
        {"class":"GST","time":"2026-01-02T03:04:05Z","lon":4.5,"lat":52.25}
        {"class":"TPV","mode":1}
        {"class":"TPV","mode":3,"time":"2026-01-02T03:04:05.000Z","lon":4.5,"lat":52.25}"#;
    let firms =
        "latitude,longitude,acq_date,acq_time\n52.25,4.5,2026-01-02,304\n52.25,4.5,2026-01-02,34\n";
    let scratch = scratch();
    for (preset, text, id) in [
        ("sbs", sbs, "4001E2"),
        ("readsb", readsb, "4001e2"),
        ("ais-catcher", catcher, "1"),
        ("gpsd", gpsd, "4"),
        ("firms", firms, "1"),
    ] {
        scratch.write("in", text);
        let join =
            format!("join in spot.csv --left-preset {preset} --within 1m --span 5s --emit ids");
        assert_eq!(scratch.run(&join).json(), [json!({"left": id, "right": "spot"})], "{preset}");
    }
    scratch.write("in", sbs.replace("03:04", "04:04"));
    let join = "join in spot.csv --left-preset sbs --within 1m --span 5s --count";
    assert_eq!(scratch.run(join).expect(0, &["--left-time-zone"]).lines, ["0"]);
    assert_eq!(scratch.run(&format!("{join} --left-time-zone +01:00")).ok(), ["1"]);
}

#[test]
fn a_live_sbs_receiver_may_keep_any_local_time() {
    let local =
        (jiff::Timestamp::now() - std::time::Duration::from_hours(7)).strftime("%Y/%m/%d,%T%.3f");
    let join = "join - spot.csv --left-preset sbs --right-fields time=@arrival --within 1m --span 5m --count";
    assert_eq!(
        scratch()
            .pipe(join, format!("MSG,3,1,1,4001E2,1,{local},{local},,0,,,52.25,4.5,,,0,,0,0\r\n"))
            .ok(),
        ["1"]
    );
}

#[test]
fn gpsd_is_greeted_and_its_integers_are_scaled() {
    let scratch = scratch();
    for (flag, greeting) in [
        ("", r#"?WATCH={"enable":true,"json":true,"scaled":true};"#),
        (r"--send hello~there\r\n", "hello there\r"),
    ] {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = server.local_addr().unwrap();
        let running = scratch.start(&format!(
            "join tcp://{address} spot.csv --left-preset gpsd --once --within 1m --span 1h --right-fields time=@arrival --emit ids --left-fields id=mmsi {flag}"
        ));
        let (mut socket, mut heard) = (server.accept().unwrap().0, String::new());
        BufReader::new(&socket).read_line(&mut heard).unwrap();
        assert_eq!(heard, format!("{greeting}\n"));
        for (mmsi, kind, scaled, lon, lat) in [
            (1, 1, false, 2_700_000.0, 31_350_000.0),
            (2, 27, false, 2700.0, 31350.0),
            (3, 18, true, 4.5, 52.25),
            (4, 1, false, 108_600_000.0, 54_600_000.0),
        ] {
            writeln!(socket, "{}\r", json!({"class": "AIS", "type": kind, "mmsi": mmsi, "scaled": scaled, "lon": lon, "lat": lat})).unwrap();
        }
        drop(socket);
        assert_eq!(
            running.finish().json().iter().map(|pair| &pair["left"]).collect::<Vec<_>>(),
            ["1", "2", "3"]
        );
    }
}

#[test]
fn each_datagram_is_whole_by_itself() {
    let scratch = scratch();
    let running = scratch.start(
        "join udp://:0 spot.csv --within 1m --once --emit ids --to csv --rejects bad.ndjson",
    );
    let (address, socket) = (running.listener(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let send = |text: &str| socket.send_to(text.as_bytes(), &address).unwrap();
    send(r#"{"id":"a","lon":4.5,"lat":52.25}"#);
    assert_eq!([running.next_line(), running.next_line()], ["left,right", "a,spot"]);
    for text in [
        "junk",
        "id,lon,lat\nb,4.5,52.25",
        "c,4.5,52.25\n",
        r#"[{"id":"d","lon":4.5,"lat":52.25}]"#,
        "",
    ] {
        send(text);
    }
    assert_eq!(
        running.finish().expect(3, &["message 2: rejected"]).lines,
        ["b,spot", "c,spot", "d,spot"]
    );
    assert_eq!(
        serde_json::from_str::<Value>(&scratch.read("bad.ndjson")).unwrap()["record"],
        "junk"
    );
}

#[test]
fn results_go_to_a_server_and_its_loss_fails_the_run() {
    let (scratch, server) = (scratch(), TcpListener::bind("127.0.0.1:0").unwrap());
    let join =
        format!("join - spot.csv --within 1m --emit ids -o tcp://{}", server.local_addr().unwrap());
    let (line, mut heard) = ("{\"lon\":4.5,\"lat\":52.25}\n", String::new());
    scratch.pipe(&join, line).ok();
    server.accept().unwrap().0.read_to_string(&mut heard).unwrap();
    assert_eq!(heard, "{\"left\":\"1\",\"right\":\"spot\"}\n");

    for lines in [1, 200_000] {
        let mut running = scratch.start(&join);
        drop(server.accept().unwrap());
        running.send(line.repeat(lines));
        running.finish().expect(1, &["tcp://", "connection was lost"]);
    }
    drop(server);
    scratch.pipe(&join, line).expect(1, &["tcp://", "refused"]);
}

#[test]
fn rejected_and_late_records_are_kept_or_stop_the_run() {
    let scratch = scratch();
    let row = |id: &str, second: u32| format!("{id},4.5,52.25,2026-01-02T03:04:{second:02}Z\n");
    let text = format!(
        "id,lon,lat,time\n{}{}{}{}{}",
        row("a", 5),
        "b,x,0,0\n".repeat(7),
        row("c", 50),
        row("d", 51),
        row("late", 6)
    );
    let join = "join - spot.csv --within 1m --span 2s --emit ids";
    scratch.pipe(&format!("{join} --rejects bad.ndjson"), &text).expect(3, &["7 rejected, 1 late"]);
    let kept: Vec<Value> = scratch
        .read("bad.ndjson")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(
        kept[6],
        json!({"input": "stdin", "line_number": 9, "fate": "rejected", "cause": "lon is \"x\", which is not a number", "record": "b,x,0,0"})
    );
    assert_eq!(
        (kept.len(), &kept[7]["fate"], &kept[7]["line_number"], &kept[7]["record"]),
        (8, &json!("late"), &json!(12), &json!(row("late", 6).trim()))
    );

    let mut running = scratch.start(&format!("{join} --strict"));
    running.send(&text);
    assert_eq!(running.wait().expect(1, &["stdin, line 3: rejected", "--strict"]).lines.len(), 1);
    scratch
        .pipe(&format!("{join} --strict"), text.replace("b,x,0,0\n", ""))
        .expect(1, &["stdin, line 5: late"]);
    scratch.write("in", &text);
    assert_eq!(
        scratch.run("join in spot.csv --within 1m --strict").expect(1, &["in, line 3"]).lines.len(),
        1
    );
}

#[test]
fn no_message_shows_a_secret() {
    let scratch = scratch();
    scratch.write("job.toml", "left = \"mqtt://me:hunter2@127.0.0.1:1/a\nright = 1\n");
    for arguments in [
        "join spot.csv spot.csv mqtt://me:hunter2@127.0.0.1:1/a",
        "join spot.csv mqtt://me:hunter2@127.0.0.1:1",
        "join spot.csv mqtt://me:1/hunter2@127.0.0.1:1/a",
        "join spot.csv tcp://me:hunter2@127.0.0.1:1",
        "join spot.csv spot.csv --kafka hunter2",
        "join spot.csv spot.csv --schema-registry me:hunter2@127.0.0.1",
        "run job.toml",
    ] {
        let messages = scratch.run(arguments).expect(2, &[]).messages;
        assert!(!messages.contains("hunter2"), "{messages}");
    }
}

struct Mosquitto(Child);

impl Mosquitto {
    fn start(scratch: &Scratch, address: std::net::SocketAddr) -> Option<Self> {
        let start = |program| {
            Command::new(program)
                .arg("-c")
                .arg(scratch.path("broker.conf"))
                .stderr(Stdio::null())
                .spawn()
                .ok()
        };
        let mut broker = Self(start("mosquitto").or_else(|| start("/usr/sbin/mosquitto"))?);
        while TcpStream::connect(address).is_err() {
            assert!(broker.0.try_wait().unwrap().is_none(), "mosquitto does not start");
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        Some(broker)
    }
}

impl Drop for Mosquitto {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[test]
fn an_mqtt_subscription_logs_in_and_outlives_its_broker() {
    let scratch = Scratch::with(&[("sky.csv", "id,ra,dec\np,10.5,-0.25\n")]);
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let (port, passwords) = (address.port().to_string(), scratch.path("passwords"));
    // Started as root, it would otherwise become a user who cannot read its own folder.
    scratch.write(
        "broker.conf",
        format!("listener {port} 127.0.0.1\nuser root\npassword_file {}\n", passwords.display()),
    );
    let made = Command::new("mosquitto_passwd")
        .args(["-b", "-c"])
        .arg(passwords)
        .args(["me", "hunter@2"])
        .status();
    let Some(broker) = made.ok().and_then(|_| Mosquitto::start(&scratch, address)) else {
        return skip("mosquitto is not installed");
    };
    let join = |password: &str| {
        format!(
            "join mqtt://me:{password}@{address}/alerts/# sky.csv --within 1mas --left-preset ztf --emit ids"
        )
    };
    assert!(
        !scratch
            .run(&join("hunter3"))
            .expect(1, &["refuses the login"])
            .messages
            .contains("hunter")
    );

    let running = scratch.start(&format!("{} --limit 2", join("hunter%402")));
    let publish = |message: &[u8]| {
        scratch.write("message", message);
        let mut publisher = Command::new("mosquitto_pub");
        publisher.args([
            "-h",
            "127.0.0.1",
            "-p",
            &port,
            "-u",
            "me",
            "-P",
            "hunter@2",
            "-t",
            "alerts/new",
            "-q",
            "1",
            "-f",
        ]);
        assert!(publisher.arg(scratch.path("message")).status().unwrap().success());
    };
    assert_eq!(running.await_message("subscribed to "), format!("mqtt://{address}/alerts/#"));
    publish(&fixture("ztf_snappy.avro"));
    assert_eq!(running.next_line(), r#"{"left":"739260766315010006","right":"p"}"#);
    drop(broker);
    running.await_message("messages may be missed");
    let _broker = Mosquitto::start(&scratch, address);
    running.await_message("subscribed to ");
    publish(json!({"candid": 2, "candidate": {"ra": 10.5, "dec": -0.25}, "padding": "x".repeat(100_000)}).to_string().as_bytes());
    assert_eq!(running.finish().ok(), [r#"{"left":"2","right":"p"}"#]);
}

#[cfg(feature = "kafka")]
pub mod kafka {
    use rdkafka::mocking::MockCluster;
    use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

    use super::*;

    pub fn produce(brokers: &str, topic: &str, messages: impl IntoIterator<Item = (i32, Vec<u8>)>) {
        let producer: BaseProducer =
            rdkafka::ClientConfig::new().set("bootstrap.servers", brokers).create().unwrap();
        for (partition, message) in messages {
            producer
                .send(BaseRecord::<(), _>::to(topic).partition(partition).payload(&message))
                .unwrap();
        }
        producer.flush(std::time::Duration::from_secs(60)).unwrap();
    }

    #[test]
    fn alerts_come_in_containers_and_in_frames() {
        let cluster = MockCluster::new(1).unwrap();
        let brokers = cluster.bootstrap_servers();
        for (topic, name) in [("ztf", "ztf_deflate.avro"), ("rubin", "rubin.bin")] {
            cluster.create_topic(topic, 2, 1).unwrap();
            produce(&brokers, topic, [0, 1, 1].map(|partition| (partition, fixture(name))));
        }
        let schema = json!({"schema": String::from_utf8(fixture("rubin.avsc")).unwrap()});
        let registry = super::super::formats::registry(vec![("/schemas/ids/900", schema)], "");
        let join = format!(
            "join kafka://{brokers}/ztf kafka://{brokers}/rubin --left-preset ztf --right-preset rubin --schema-registry http://{registry} --within 1mas --span 1m --once --count"
        );
        let scratch = scratch();
        assert_eq!(scratch.run(&join).ok(), ["9"]);
        assert_eq!(scratch.run(&format!("{join} --kafka group.id=mine")).ok(), ["9"]);
        for setting in ["sasl.pasword=hunter2", "session.timeout.ms=soon"] {
            let refused = scratch.run(&format!("{join} --kafka {setting}")).expect(2, &["--kafka"]);
            assert!(!refused.messages.contains("hunter2"));
        }
    }

    #[test]
    fn the_slowest_partition_sets_the_clock() {
        let cluster = MockCluster::new(1).unwrap();
        let brokers = cluster.bootstrap_servers();
        cluster.create_topic("feed", 2, 1).unwrap();
        let at = |time: u32| json!({"x": time, "y": 0, "t": time}).to_string().into_bytes();
        let marks: String = (0..100).map(|time| format!("{time},0,{time}\n")).collect();
        let scratch = Scratch::with(&[("marks.csv", &format!("x,y,t\n{marks}"))]);
        let running = scratch.start(&format!(
            "join kafka://{brokers}/feed marks.csv --within 0 --span 1s --limit 100"
        ));
        for (partition, times) in [(0, 50..100), (1, 0..50)] {
            produce(&brokers, "feed", times.map(|time| (partition, at(time))));
            (0..50).for_each(|_| _ = running.next_line());
        }
        assert!(running.finish().ok().is_empty());
    }
}
