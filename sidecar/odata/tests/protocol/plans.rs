//! That plans are narrow. That they miss nothing is tested against a store, in `trestle-tables`.

use trestle_odata::limits;
use trestle_odata::model::EntityKey;
use trestle_odata::query::Filter;

/// The keys that a filter makes the server read, among partitions a to c with rows 1 to 3.
fn read_for(filter: &str) -> String {
    let ranges = Filter::parse(&filter.replace('P', "PartitionKey").replace('R', "RowKey"))
        .unwrap()
        .key_ranges()
        .to_vec();
    let keys = ["a", "b", "c"].into_iter().flat_map(|p| ["1", "2", "3"].map(|r| (p, r)));
    let read = keys
        .filter(|(p, r)| ranges.iter().any(|range| range.contains(&EntityKey::new(p, r).unwrap())));
    read.map(|(p, r)| [p, r].concat()).collect::<Vec<_>>().join(" ")
}

#[test]
fn conditions_on_keys_become_ranges() {
    for (filter, read) in [
        ("P eq 'b'", "b1 b2 b3"),
        ("'b' lt P", "c1 c2 c3"),
        ("P ne 'b'", "a1 a2 a3 c1 c2 c3"),
        ("P eq 'b' and R eq '2'", "b2"),
        ("'2' le R and N eq 1 and 'b' eq P", "b2 b3"),
        ("P ge 'b' and P le 'b' and R lt '2'", "b1"),
        ("(P eq 'c' or P eq 'a') and (R eq '1' or R eq '3')", "a1 a3 c1 c3"),
        ("P eq 'b' and R gt '2' or P gt 'b'", "b3 c1 c2 c3"),
        ("not (P ne 'a' or R ge '2')", "a1"),
        ("P eq 'a' and P eq 'b'", ""),
        ("false", ""),
        ("P eq 'a' or N eq 1", "a1 a2 a3 b1 b2 b3 c1 c2 c3"),
    ] {
        assert_eq!(read_for(filter), read, "{filter}");
    }
}

#[test]
fn a_plan_does_not_multiply_out() {
    let any_of = |name: &str| {
        let terms: Vec<_> = (0..100).map(|n| format!("{name} ne '{n}'")).collect();
        format!("({})", terms.join(" or "))
    };
    let factors = [any_of("P"), any_of("R")].join(" and ");
    assert_eq!(read_for(&[factors.as_str(); 4].join(" and ")), "a1 a2 a3 b1 b2 b3 c1 c2 c3");

    let exclusions: Vec<_> = (0..900).map(|n| format!("R ne 'x{n}'")).collect();
    assert_eq!(read_for(&(exclusions.join(" and ") + " and P eq 'b' and R eq '2'")), "b2");

    let list = |name: &str| (0..400).map(|n| format!("{name} eq '{n}'")).collect::<Vec<_>>();
    let pairs =
        format!("({}) and ({})", list("PartitionKey").join(" or "), list("RowKey").join(" or "));
    let ranges = Filter::parse(&pairs).unwrap().key_ranges().to_vec();
    assert!(ranges.len() <= limits::PLAN_COMBINATIONS);
    let is_read = |p| ranges.iter().any(|range| range.contains(&EntityKey::new(p, "7").unwrap()));
    assert!(is_read("399") && !is_read("400"));
}
