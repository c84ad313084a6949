//! `imagine_async!`

use std::time::Duration;

use thinair::model::{Message, Scripted};
use thinair::prelude::*;
use thinair::{Ending, Event, Query, Result, json};

use crate::fixtures::{Till, assert_fails, last_prompt, words};

#[thing]
#[derive(Default)]
struct Courier {
    pub sent: u32,
}

#[thing]
impl Courier {
    pub async fn send(&mut self, to: &str, millis: u64) -> std::io::Result<String> {
        self.sent += 1;
        tokio::time::sleep(Duration::from_millis(millis)).await;
        Ok(format!("sent to {to}"))
    }

    pub async fn report(this: &mut Thing<Self>) -> Result<String> {
        Ok(format!("{}", imagine_async!(this.mood).await?))
    }

    pub fn sign_off(&mut self) -> bool;
}

fn courier(model: &Scripted) -> Thing<Courier> {
    Thing::of(Courier::default(), "a courier").with_model(model.clone())
}

#[test]
fn things_answers_and_errors_cross_threads() {
    fn is_shareable<T: Send + Sync + 'static>() {}
    is_shareable::<(Thing, Thing<Till>, Answer, thinair::Error)>();
}

#[tokio::test]
async fn plans_and_sites_await_written_methods() -> Result<()> {
    let model = Scripted::new()
        .call("send", json!({"to": "Oslo", "millis": 1}), 0.9)
        .call("report", json!({}), 0.9)
        .answer("tired", 0.4)
        .answer(7, 0.9);
    let mut courier = courier(&model);
    let spawned = tokio::spawn(async move {
        assert_eq!(
            imagine_async!(courier.send(&"rome".replace('r', "R"), millis = 1)).await?,
            "sent to Rome"
        );
        imagine_async!(courier.work()).await.returns::<u8>()
    });
    let worked = spawned.await.unwrap()?;
    assert!(
        worked == 7 && worked.confidence == 0.4 && last_prompt(&model).contains("sent to Oslo")
    );
    Ok(())
}

#[test]
fn a_blocking_site_is_not_offered_async_methods() -> Result<()> {
    let model =
        Scripted::new().call("send", json!({"to": "Oslo", "millis": 1}), 0.9).answer("ok", 0.9);
    let mut courier = courier(&model);
    imagine!(courier.work())?;
    assert!(courier.sent == 0 && !model.prompts()[0].contains("send("));
    assert_fails(
        Thing::imagine::<String>(&mut courier, Query::call("report")),
        &["imagine_async!"],
    );
    Ok(())
}

#[tokio::test]
async fn requests_do_not_block_the_executor() -> Result<()> {
    // No reply can come until all eight requests are out, on an executor with one thread.
    let all_out = std::sync::Arc::new(std::sync::Barrier::new(8));
    let model = move |_: &[Message]| {
        all_out.wait();
        r#"{"result": 2, "confidence": 0.5}"#
    };
    let mut things: Vec<_> =
        (0..8).map(|_| Thing::new("a sum").with_model(model.clone())).collect();
    let futures =
        things.iter_mut().enumerate().map(|(index, thing)| imagine_async!(thing.add(index)));
    for answer in futures_util::future::join_all(futures).await {
        assert_eq!(answer?, 2);
    }
    Ok(())
}

#[tokio::test]
async fn dropping_the_future_keeps_the_calls_and_none_of_the_writes() -> Result<()> {
    let model = Scripted::new()
        .call("sign_off", json!({}), 0.9)
        .set("off_duty", true, 0.9)
        .answer(true, 0.9);
    let model =
        model.call("send", json!({"to": "Mars", "millis": 3_600_000}), 0.9).answer("calm", 0.5);
    let mut courier = courier(&model);
    let is_sending = async {
        while model.remaining() > 1 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    };
    tokio::select! {
        _ = imagine_async!(courier.work()) => panic!("it should still be sending"),
        () = is_sending => {}
    }
    let is_unfinished =
        |event: &Event| matches!(event, Event::Ran(run) if run.ending == Ending::Unfinished);
    assert!(
        courier.sent == 1
            && courier.story().iter().any(is_unfinished)
            && courier.get("off_duty").is_none()
    );
    imagine_async!(courier.mood).await?;
    assert!(last_prompt(&model).contains("started and did not finish"));
    Ok(())
}

#[tokio::test]
async fn a_bar_does_not_leak_to_another_task() {
    let (mut strict, mut lax) =
        (words("a", &Scripted::new().answer(1, 0.5)), words("b", &Scripted::new().answer(1, 0.5)));
    let (strict, lax) = tokio::join!(
        Thing::require_async(0.9, imagine_async!(strict.size)),
        imagine_async!(lax.size)
    );
    assert!(strict.is_err() && lax.is_ok());
}
