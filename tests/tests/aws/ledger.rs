//! The ledger on moto's S3.

use futures::future::join_all;
use netmend_core::id::ResourceId;
use netmend_core::ledger::{Hold, Holds};
use netmend_core::text::chain;
use netmend_engine::clock::SystemClock;
use netmend_engine::ledger::Ledger;
use netmend_tests::aws::{Moto, Proxy};

use crate::support::{adapter, assert_says, mock};

fn open(proxy: &Proxy, url: &str) -> Ledger {
    adapter(proxy).ledger(&url.parse().unwrap()).unwrap()
}

#[tokio::test]
async fn writers_that_started_from_the_same_version_lose_nothing() {
    let moto = Moto::start();
    let ledgers = [(); 4].map(|()| open(&moto.proxy, &moto.ledger()));
    // First they race to create the document, and then to change it.
    for round in 1..=2 {
        let documents = join_all(ledgers.iter().map(Ledger::holds)).await;
        let writes =
            ledgers.iter().zip(documents).enumerate().map(async |(n, (ledger, document))| {
                let hold = Hold { since: jiff::Timestamp::now(), until: None, note: String::new() };
                let id = ResourceId::new(&format!("rtb-{round}{n}"));
                let add = |holds: &mut Holds| holds.targets.insert((&id).into(), hold.clone());
                ledger.update(&SystemClock, &mut document.unwrap(), add).await.unwrap();
            });
        join_all(writes).await;
        assert_eq!(ledgers[0].holds().await.unwrap().value.targets.len(), 4 * round);
    }
    assert!(moto.proxy.calls_to("PutObject").len() > 8, "nobody had to try again");
}

#[tokio::test]
async fn the_url_chooses_the_prefix_and_the_region() {
    let moto = Moto::start();
    open(&moto.proxy, &format!("{}/a b/?region=us-east-1", moto.ledger())).check().await.unwrap();
    let put = moto.proxy.calls_to("PutObject").remove(0);
    assert!(put.path.ends_with("/ledger/a%20b/check.json"), "{}", put.path);
    assert_eq!((&*put.region, put.header("user-agent")), ("us-east-1", "app/netmend"));

    for url in ["s3://b/p?regoin=x", "s3://b/p?region=x.example.test/", "s3:///p", "az://b/p"] {
        let error = adapter(&moto.proxy).ledger(&url.parse().unwrap()).err().unwrap();
        assert_says(error, &["s3://BUCKET/PREFIX"]);
    }
}

#[tokio::test]
async fn a_bucket_that_is_missing_or_elsewhere_says_so() {
    let moto = Moto::start();
    let error = open(&moto.proxy, "s3://missing/ledger").check().await.unwrap_err();
    assert_says(chain(&error), &["NoSuchBucket"]);
    let error = open(&moto.proxy, "s3://missing/ledger").holds().await.unwrap_err();
    assert_says(chain(&error), &["NoSuchBucket"]);

    let (_, proxy) = mock(|call| {
        let mut reply = call.error(301, "PermanentRedirect", "");
        reply.headers.insert("x-amz-bucket-region", "ap-south-1".parse().unwrap());
        reply
    });
    let error = open(&proxy, "s3://far/ledger").holds().await.err().unwrap();
    assert_says(chain(&error), &["?region=ap-south-1"]);
}
