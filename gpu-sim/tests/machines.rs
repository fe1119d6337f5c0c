//! Machine files.

use heddle_gpu_sim::{Coalescing, Machine};

#[test]
fn every_built_in_machine_reads_back_from_its_file() {
    for name in Machine::names() {
        let machine = Machine::built_in(name).unwrap();
        assert_eq!(machine.name, name);
        let as_windows_saves_it = format!("\u{feff}{}", machine.to_toml().replace('\n', "\r\n"));
        assert_eq!(Machine::from_toml(&as_windows_saves_it), Ok(machine));
    }
}

/// This text must open in every later release.
#[test]
fn a_file_of_version_1_opens() {
    let text = "version = 1\nname = 'wave'\nwarp = 64\nsms = 4\nmax_threads = 256\nresident_threads = 512\n\
                resident_blocks = 2\nregisters = 4096\nshared_bytes = 1024\nconstant_bytes = 16\nlocal_bytes = 8\n\
                l1_bytes = 0\ncoalescing = 'lines'\nbanks = 32\nbanking = 'multicast'\nconstant_lanes = 64\n";
    let machine = Machine::from_toml(text).unwrap();
    assert_eq!((machine.warp, machine.coalescing, machine.shared_bytes), (64, Coalescing::Lines, 1024));
    // It states no limit on an axis, no reserve and no unit, so it has none.
    assert_eq!((machine.block_shared_bytes(), machine.overlong_axis([1, 1, 256], [1, 70_000, 70_000])), (1024, None));
    assert_eq!(machine.occupancy(64, 31, 511, 16).blocks_per_sm, 2);
}

#[test]
fn a_bad_file_is_refused_at_its_line() {
    let good = Machine::default().to_toml();
    for (old, new, cause) in [
        ("warp = 32", "warp = 65", "must be from 1 to 64"),
        ("banks = 32", "banks = 0", "must be from 1 to 64"),
        ("sms = 132", "sms = -1", "invalid value"),
        ("sms = 132", "sms = \"4K\"", "`sms`: invalid type: string \"4k\", expected a whole number in digits"),
        ("sms = 132", "clock_ghz = 2", "belongs under the line `[time]`"),
        ("sms = 132", "smss = 132", "unknown field `smss`"),
        ("version = 1", "version = 2", "of version 1"),
        ("\"sectors\"", "\"bytes\"", "unknown variant `bytes`"),
    ] {
        let error = Machine::from_toml(&good.replace(old, new)).unwrap_err();
        assert_eq!(error.line, good.lines().position(|line| line.contains(old)).map(|n| n + 1), "{error}");
        assert!(error.cause.contains(cause), "{error}");
    }
    assert!(Machine::from_toml("").unwrap_err().cause.contains("missing field"));
}

#[test]
fn a_refused_change_leaves_the_machine_alone() {
    let mut machine = Machine::default();
    for (field, value) in [("warp", "0"), ("warp", "wide"), ("lanes", "4"), ("version", "2"), ("banking", "none")] {
        assert!(machine.set(field, value).is_err(), "{field}={value}");
    }
    assert_eq!(machine, Machine::default());
    machine.set("coalescing", "strict").unwrap();
    assert_eq!(machine.coalescing, Coalescing::Strict);
}

#[test]
fn each_field_takes_its_whole_range_and_no_more() {
    let large = 1_073_741_824;
    let ranges = [
        ("warp", 1, 64),
        ("sms", 1, large),
        ("max_threads", 1, 4096),
        ("resident_threads", 1, large),
        ("resident_blocks", 1, large),
        ("registers", 1, large),
        ("shared_bytes", 0, large),
        ("block_shared_bytes", 0, large),
        ("reserved_shared_bytes", 0, large),
        ("shared_unit", 1, large),
        ("register_unit", 1, large),
        ("warp_unit", 1, large),
        ("resident_barriers", 1, large),
        ("max_threads_x", 1, 4096),
        ("max_threads_y", 1, 4096),
        ("max_threads_z", 1, 4096),
        ("max_blocks_x", 1, i64::from(i32::MAX)),
        ("max_blocks_y", 1, i64::from(i32::MAX)),
        ("max_blocks_z", 1, i64::from(i32::MAX)),
        ("constant_bytes", 0, large),
        ("local_bytes", 0, 524_288),
        ("l1_bytes", 0, 8_388_608),
        ("banks", 1, 64),
        ("constant_lanes", 1, 64),
    ];
    let mut machine = Machine::default();
    for (field, least, most) in ranges {
        let accepted = [least - 1, least, most, most + 1].map(|value| machine.set(field, &value.to_string()).is_ok());
        assert_eq!(accepted, [false, true, true, false], "{field}");
    }
}

#[test]
fn what_is_missing_has_no_line_and_the_fields_are_listed() {
    assert_eq!(Machine::from_toml("").unwrap_err().line, None);
    let cause = Machine::default().set("lanes", "4").unwrap_err().cause;
    assert!(cause.contains("warp") && cause.contains("banks") && !cause.contains("version"), "{cause}");
}

fn without_time(name: &str) -> String {
    Machine::built_in(name).unwrap().to_toml().split("\n[time]").next().unwrap().to_owned()
}

#[test]
fn a_file_without_times_stays_as_it_is_and_borrows_them() {
    let speeds = |name| Machine::built_in(name).unwrap().speeds();
    for (name, by_rules) in [("g80", "g80"), ("gt200", "gt200"), ("fermi", "fermi"), ("v100", "h100"), ("a100", "h100")]
    {
        let text = without_time(name);
        let machine = Machine::from_toml(&text).unwrap();
        assert_eq!((machine.to_toml(), machine.speeds()), (text.clone(), speeds(name)));
        let renamed = Machine::from_toml(&text.replace(&format!("name = \"{name}\""), "name = \"mine\"")).unwrap();
        assert_eq!((renamed.speeds(), renamed.borrows_from()), (speeds(by_rules), Some(by_rules)));
        assert_eq!(Machine::built_in(name).unwrap().borrows_from(), None);
    }
    let partial = Machine::from_toml(&(without_time("v100") + "[time]\nclock_ghz = 2\n")).unwrap().speeds();
    assert_eq!((partial.clock_ghz, partial.dram_latency), (2.0, 433.0));
}

#[test]
fn every_built_in_machine_states_all_its_times() {
    Machine::names().for_each(|name| assert_eq!(Machine::built_in(name).unwrap().borrows_from(), None, "{name}"));
}

#[test]
fn a_bad_time_is_refused() {
    let good = Machine::default().to_toml();
    for (field, value, cause) in [
        ("clock_ghz", "0", "must be from 0.001"),
        ("dram_gbps", "nan", "must be from"),
        ("dram_latency", "-1", "must be from 0"),
        ("launch_us", "inf", "must be from"),
        ("burst_sectors", "5", "from 1 to 4"),
        ("schedulers", "0", "from 1"),
    ] {
        let (number, line) = good.lines().enumerate().find(|(_, line)| line.starts_with(field)).unwrap();
        let error = Machine::from_toml(&good.replace(line, &format!("{field} = {value}"))).unwrap_err();
        assert!(error.line == Some(number + 1) && error.cause.contains(cause), "{error:?}");
        assert_eq!(Machine::default().set(field, value).unwrap_err().cause, error.cause);
    }
    let mut machine = Machine::default();
    assert!(machine.set("schedulers", "1.5").unwrap_err().cause.contains("a whole number"));
    assert!(machine.set("clock_ghz", "fast").unwrap_err().cause.contains("takes a number"));
    assert!(machine.set("time", "1").unwrap_err().cause.contains("dram_gbps"));
    assert_eq!(machine, Machine::default());
    assert!(Machine::from_toml(&(good + "warp_speed = 9\n")).unwrap_err().cause.contains("unknown field"));
}

#[test]
fn a_block_may_use_all_of_a_changed_shared_memory_unless_it_was_held_to_less() {
    let limit = |changes: &[(&str, &str)]| {
        let mut machine = Machine::default();
        changes.iter().for_each(|(field, value)| machine.set(field, value).unwrap());
        machine.block_shared_bytes()
    };
    assert_eq!(limit(&[]), 227 << 10);
    assert_eq!(limit(&[("shared_bytes", "1024")]), 1024);
    assert_eq!(limit(&[("shared_bytes", "400000")]), 400_000);
    assert_eq!(limit(&[("block_shared_bytes", "49152"), ("shared_bytes", "400000")]), 49_152);
    assert_eq!(limit(&[("block_shared_bytes", "49152"), ("shared_bytes", "100")]), 100);
}

#[test]
fn a_machine_displays_with_its_overrides() {
    let mut machine = Machine::default();
    for (field, value) in [("Slice", "4"), ("name", "mine"), ("dram_gbps", "50")] {
        machine.set(field, value).unwrap();
    }
    assert!(machine.set("warp", "0").is_err());
    assert_eq!(machine.to_string(), "mine,slice=4,dram_gbps=50");
    assert_eq!(Machine::from_toml(&machine.to_toml()), Ok(machine));
}
