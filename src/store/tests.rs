use std::fs;
use std::sync::Arc;

use arrow_array::{ArrayRef, FixedSizeListArray, StringArray, UInt8Array, UInt32Array};
use arrow_schema::Field;

use super::*;
use crate::table::{Table, table_of};

pub(super) fn store() -> (tempfile::TempDir, Store) {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path().join("cache")).unwrap();
    store.create().unwrap();
    (folder, store)
}

/// A table with one column, `state`, of lists.
pub(super) fn list_table(values: ArrayRef, width: i32, is_nullable: bool) -> Table {
    let item = Arc::new(Field::new_list_field(values.data_type().clone(), is_nullable));
    Table::new([("state", Arc::new(FixedSizeListArray::new(item, width, values, None)) as ArrayRef)]).unwrap()
}

fn sample() -> Table {
    let state = list_table(Arc::new(UInt8Array::from(vec![0, 1, 2, 0, 1, 1])), 2, false);
    let others: [(_, ArrayRef); 3] = [
        ("chain", Arc::new(UInt32Array::from(vec![0, 0, 1]))),
        ("word", Arc::new(StringArray::from(vec![Some("a"), None, Some("é")]))),
        ("state", state.column("state").unwrap()),
    ];
    let table =
        table_of(&[("m", &[0.5, f64::NAN, 0.25])]).with_constants([("q", 0.1.into()), ("start", "random".into())]);
    others.into_iter().fold(table, |table, (name, column)| table.with_column(name, column).unwrap())
}

#[test]
fn a_table_comes_back_as_it_went_in_and_wide_columns_only_when_wanted() {
    let (_folder, store) = store();
    for table in [sample(), sample().take(&[1, 2]).unwrap(), sample().take(&[]).unwrap()] {
        let digest = store.put_table(&table).unwrap().digest;
        assert_eq!(store.table(digest, |_| true).unwrap(), table);
        assert_eq!(store.table(digest, |_| false).unwrap(), table.project(["m", "chain", "word"]).unwrap());
    }
}

#[test]
fn a_table_in_parts_is_the_same_file_and_any_damage_to_it_is_noticed() {
    for table in [sample(), sample().take(&[0, 2, 2]).unwrap()] {
        let ((_one, whole), (_other, store)) = (store(), store());
        let stored = store.put_parts(|| [&[0][..], &[], &[1, 2]].into_iter().map(|rows| table.take(rows))).unwrap();
        assert_eq!(stored, whole.put_table(&table).unwrap());
        let [path, expected] = [&store, &whole].map(|store| store.table_path(stored.digest));
        let bytes = fs::read(&path).unwrap();
        assert!(bytes == fs::read(expected).unwrap());

        let read = || Table::concat(&store.parts(stored.digest, |_| true)?.collect::<Result<Vec<_>, _>>()?);
        assert_eq!(read().unwrap(), table);
        for at in 0..bytes.len() {
            fs::write(&path, [&bytes[..at], &[bytes[at] ^ 1], &bytes[at + 1..]].concat()).unwrap();
            assert!(read().map_or(!path.exists(), |found| found.digest().unwrap() == stored.digest), "byte {at}");
        }
    }
}

#[test]
fn a_digest_follows_values_and_not_their_layout() {
    let table = sample();
    let pieces = Table::concat(&[table.take(&[0]).unwrap(), table.take(&[1, 2]).unwrap()]).unwrap();
    assert_eq!(pieces.digest().unwrap(), table.digest().unwrap());
    let others = [
        table.take(&[0, 2, 1]).unwrap(),
        table.clone().rename("m", "M"),
        table.clone().with_constants([("q", 0.2.into())]),
    ];
    for other in others {
        assert_ne!(other.digest().unwrap(), table.digest().unwrap());
    }
}

#[test]
fn no_flipped_bit_changes_what_is_read() {
    let (_folder, store) = store();
    // The parquet crate writes the short lists of the first table, and `list_pages` the longer ones of the second.
    let states = Arc::new(UInt8Array::from_iter_values((0..51).map(|n| (n * 7919 % 1009 % 3) as u8)));
    for table in [sample(), list_table(states, 17, false)] {
        let digest = store.put_table(&table).unwrap().digest;
        let path = store.table_path(digest);
        let sound = fs::read(&path).unwrap();
        let mut noticed = 0;
        for position in 0..sound.len() {
            let mut bytes = sound.clone();
            bytes[position] ^= 1 << (position % 8);
            fs::write(&path, bytes).unwrap();
            match store.table(digest, |_| true) {
                Ok(read) => assert_eq!(read.digest().unwrap(), digest, "byte {position}"),
                Err(error) => {
                    assert!(matches!(error, Error::Damaged(_)) && !path.exists(), "byte {position}");
                    noticed += 1;
                }
            }
        }
        assert!(noticed > sound.len() / 3);
    }
}

#[test]
fn the_first_record_stands_unless_it_is_damaged() {
    let (_folder, store) = store();
    let saying = |text: &str| Record { warnings: vec![text.to_owned()], ..Record::default() };
    store.put_record("{}", saying("first")).unwrap();
    assert_eq!(store.put_record("{}", saying("second")).unwrap(), saying("first"));

    let key = Digest::of(b"{}");
    let path = store.path("records", key, "");
    fs::write(&path, fs::read_to_string(&path).unwrap().replace("first", "worst")).unwrap();
    assert_eq!(store.record(key).unwrap(), None);
    store.put_record("{}", saying("third")).unwrap();
    assert_eq!(store.record(key).unwrap(), Some(saying("third")));
}

#[test]
fn a_later_format_is_refused() {
    let (_folder, store) = store();
    fs::write(store.root.join("FORMAT"), "2\n").unwrap();
    assert!(Store::open(store.root).unwrap_err().to_string().contains("has format 2"));
}

#[test]
fn a_digest_that_workers_share_is_plain_blake3() {
    let bytes: Vec<u8> = (0..(7 << 19) + 1_u32).map(|place| (place % 251) as u8).collect();
    for (branches, more) in itertools::iproduct!([1, 2, 3, 5, 7], [0, 1]) {
        let bytes = &bytes[..(branches << 19) + more];
        assert_eq!(Digest::of(bytes).bytes(), *blake3::hash(bytes).as_bytes());
    }
}

#[test]
fn a_state_is_saved_while_another_process_removes_the_empty_folders() {
    let (_folder, store) = store();
    let (store, keys) = (&store, (0..500).map(|task| Digest::of_json(&task)));
    std::thread::scope(|scope| {
        let options = SaveOptions { compressed: false, synced: false };
        let save = move |key| {
            store.put_checkpoint(key, "state", &7, options).unwrap();
            assert_eq!(store.checkpoint::<i32>(key, "state").unwrap(), 7);
            store.drop_checkpoints(key);
        };
        let writer = scope.spawn(move || keys.for_each(save));
        while !writer.is_finished() {
            store.remove_empty_state_folders();
        }
    });
}
