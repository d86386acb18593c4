//! A hold on any parent stops every kind of write, whether it is placed by tag, by policy or by
//! command, and a hold on anything else does not. All the networks are synthetic.
//!
//! To cover a new kind of write, name it in `write.rs` and add a row to `aws.rs` or `azure.rs`.

mod aws;
mod azure;
mod trial;
mod write;

use netmend_core::report::FixRequest;
use netmend_embedded::Mistake;
use strum::IntoEnumIterator;

use trial::{Cloud, Hold, Row};
use write::Write;

#[test]
fn on_aws_a_hold_stops_what_it_covers_and_nothing_else() {
    assert_every_row(&aws::CLOUD);
}

#[test]
fn on_azure_a_hold_stops_what_it_covers_and_nothing_else() {
    assert_every_row(&azure::CLOUD);
}

#[test]
fn every_kind_of_write_has_a_row_on_each_cloud_that_takes_it() {
    for cloud in [aws::CLOUD, azure::CLOUD] {
        let untried: Vec<_> = Write::iter()
            .filter(|write| write.is_made_on(cloud.provider))
            .filter(|write| cloud.rows.iter().all(|row| row.write != *write))
            .collect();
        assert_eq!(untried, [], "{} has no row for these", cloud.provider);
    }
}

#[test]
fn every_kind_that_can_be_deleted_is_a_kind_of_write() {
    for kind in netmend_core::model::Kind::cleaned() {
        for provider in [aws::CLOUD.provider, azure::CLOUD.provider] {
            let is_tried = Write::deleting(kind).is_some_and(|write| write.is_made_on(provider));
            assert_eq!(is_tried, kind.spec().deletion(provider).is_some(), "{kind} on {provider}");
        }
    }
}

fn assert_every_row(cloud: &Cloud) {
    let (mut lines, mut by_fix) = (Vec::new(), Vec::new());
    for row in cloud.rows {
        let faults = faults(cloud, row, &mut by_fix).unwrap_or_else(|Mistake(cause)| vec![cause]);
        lines.extend(faults.iter().map(|fault| format!("{}: {fault}", row.title)));
    }
    assert!(lines.is_empty(), "{} faults:\n{}", lines.len(), lines.join("\n"));
    let is_fixes = |it: &Write| it.is_made_on(cloud.provider) && it.is_made_by_fix(cloud.provider);
    let untried: Vec<_> =
        Write::iter().filter(is_fixes).filter(|it| !by_fix.contains(it)).collect();
    assert_eq!(untried, [], "no row has fix make these");
}

/// `by_fix` gains the row's write, if `netmend fix` makes it too.
fn faults(cloud: &Cloud, row: &Row, by_fix: &mut Vec<Write>) -> Result<Vec<String>, Mistake> {
    // Without this control, a row that makes no write at all would pass for one that is held.
    let control = row.play(cloud, None, &[])?;
    if !control.written {
        return Ok(vec![format!("with no hold, it is not written: {}", control.reasons())]);
    }
    let (mut faults, request) = (faults_of(cloud, row, None)?, control.request());
    if row.play(cloud, Some(&request), &[])?.written {
        by_fix.push(row.write);
        faults.extend(
            faults_of(cloud, row, Some(&request))?.iter().map(|it| format!("with fix, {it}")),
        );
    }
    Ok(faults)
}

fn faults_of(
    cloud: &Cloud,
    row: &Row,
    request: Option<&FixRequest>,
) -> Result<Vec<String>, Mistake> {
    let world = row.prepare(cloud)?.world;
    let mut faults = Vec::new();
    for hold in Hold::all_on(&world, &[cloud.parents, row.parents].concat())? {
        let played = row.play(cloud, request, &[hold])?;
        if played.written {
            faults.push(format!("{hold}, it is written"));
        } else if !played.says_held() {
            faults.push(format!("{hold}, nothing is reported as held: {}", played.reasons()));
        }
    }

    // One play clears all the unrelated holds. They are tried singly only to name a culprit.
    let unrelated = Hold::all_on(&world, &[cloud.unrelated, row.unrelated].concat())?;
    if !row.play(cloud, request, &unrelated)?.written {
        faults.push("the unrelated holds stop it".into());
        for hold in unrelated {
            if !row.play(cloud, request, &[hold])?.written {
                faults.push(format!("unrelated {hold}, it is not written"));
            }
        }
    }
    Ok(faults)
}
