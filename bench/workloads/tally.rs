//! Formats lines, splits them into owned fields, and groups those.
use std::collections::BTreeMap;

fn main() {
    let mut groups: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for number in 0..1_000_000u64 {
        let line = format!("user-{},page-{number}", number * 7919 % 5003);
        let mut fields: Vec<String> = line.split(',').map(String::from).collect();
        let page = fields.pop().unwrap();
        groups.entry(fields.remove(0)).or_default().push(page);
    }
    println!("{}", groups.values().map(Vec::len).max().unwrap());
}
