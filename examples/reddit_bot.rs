//! An agent with two written methods. Nobody wrote `check_posts` or `summarize`.
//!
//! `cargo run --release --example reddit_bot -- "RISC-V boards"`

mod common;

use std::process::ExitCode;
use std::time::Duration;

use thinair::Value;
use thinair::model::BoxError;
use thinair::prelude::*;

const MAX_POSTS: usize = 5;

/// Keeps an eye on reddit.
#[thing]
pub struct RedditBot {
    /// The one site that it talks to.
    site: String,
}

#[thing(schema)]
#[derive(Debug, PartialEq)]
pub struct Post {
    pub title: String,
    pub url: String,
}

#[thing]
impl RedditBot {
    /// Finds the posts about a topic.
    #[thing(read_only)]
    pub fn search(&self, topic: &str) -> Result<Vec<Post>, BoxError> {
        self.listing("/search", &[("q", topic)])
    }

    /// Opens a reddit URL that is already known.
    #[thing(read_only)]
    pub fn browse(&self, url: &str) -> Result<Vec<Post>, BoxError> {
        // The model chooses this text, and what it has read can steer it. So only a plain path is
        // taken from it, and the host is always ours.
        let path = url.strip_prefix(&self.site).unwrap_or(url).trim_end_matches('/');
        let is_plain = |c: char| c.is_alphanumeric() || matches!(c, '/' | '_' | '-');
        if !path.starts_with("/r/") || !path.chars().all(is_plain) {
            return Err(format!("only pages under {}/r/ can be opened", self.site).into());
        }
        self.listing(path, &[])
    }
}

impl RedditBot {
    fn listing(&self, path: &str, query: &[(&str, &str)]) -> Result<Vec<Post>, BoxError> {
        let request =
            ureq::get(format!("{}{path}.json", self.site)).query_pairs(query.iter().copied());
        let request = request.header("user-agent", "thinair-example/0.1").config();
        let mut response = request
            .max_redirects(0)
            .timeout_global(Some(Duration::from_secs(30)))
            .build()
            .call()?;
        let page: Value = serde_json::from_slice(&response.body_mut().read_to_vec()?)?;
        // A post's own page is a list of listings.
        let posts = page.get(0).unwrap_or(&page)["data"]["children"]
            .as_array()
            .ok_or("the page lists no posts")?;
        let post = |post: &Value| {
            let (title, path) =
                (post["data"]["title"].as_str()?, post["data"]["permalink"].as_str()?);
            Some(Post { title: title.to_owned(), url: format!("{}{path}", self.site) })
        };
        Ok(posts.iter().filter_map(post).take(MAX_POSTS).collect())
    }
}

fn main() -> ExitCode {
    common::choose_model();
    let topic = std::env::args().nth(1).unwrap_or_else(|| "RISC-V boards".into());
    report("https://www.reddit.com", &topic).map_or_else(common::fail, |_| ExitCode::SUCCESS)
}

fn report(site: &str, topic: &str) -> Result<(Vec<Post>, String), BoxError> {
    let mut bot = Thing::of(RedditBot { site: site.into() }, "a reader of technical news");
    let mut posts = imagine!(bot.check_posts(about = topic)).returns::<Vec<Post>>()?;

    // A model that could not reach reddit can still imagine posts, so each must have been served.
    let runs = &Answer::details(&posts).calls;
    let served = |post: &Post| {
        runs.iter().any(|run| {
            run.result()
                .and_then(Value::as_array)
                .is_some_and(|page| page.contains(&thinair::json!(post)))
        })
    };
    if let Some(invented) = posts.iter().find(|post| !served(post)) {
        let runs: Vec<_> = runs.iter().map(ToString::to_string).collect();
        return Err(format!("{invented:?} did not come from reddit: {runs:?}").into());
    }

    for Post { title, url } in &posts {
        println!("{title}\n  {url}");
    }
    let summary: Answer<String> = imagine!(posts.summarize())?;
    println!("\n{summary} (p = {:.2})", summary.confidence);
    Ok((posts.into_value(), summary.into_value()))
}

#[cfg(test)]
#[path = "../tests/suite/server.rs"]
mod server;

#[cfg(test)]
mod tests {
    use thinair::json;

    use super::server::{Server, status};
    use super::*;

    const POSTS: [(&str, &str); 2] = [
        ("A 32-core RISC-V board is out", "/r/RISCV/comments/k3x9/"),
        ("My first RISC-V laptop", "/r/linux/comments/p7q2/"),
    ];

    fn stand_in() -> Server {
        let children =
            POSTS.map(|(title, path)| json!({"data": {"title": title, "permalink": path}}));
        Server::start(move |_| status(200, json!({"data": {"children": children}})))
    }

    #[test]
    fn only_reddit_is_browsed_and_a_topic_stays_text() {
        let (reddit, other) = (stand_in(), stand_in());
        let bot = RedditBot { site: reddit.url() };
        let other_host = other.url().replace("http://", "@");
        for url in [
            format!("{}/r/rust", other.url()),
            format!("{}{other_host}/r/rust", reddit.url()),
            "/r/../api/me".into(),
        ] {
            assert!(bot.browse(&url).is_err(), "{url}");
        }
        assert!(
            bot.browse(&format!("{}/r/rust/", reddit.url())).is_ok() && bot.search("a&b=c").is_ok()
        );
        let paths: Vec<_> = reddit.requests().into_iter().map(|request| request.path).collect();
        assert!(paths == ["/r/rust.json", "/search.json?q=a%26b%3Dc"] && other.connections() == 0);
    }

    #[test]
    #[ignore = "needs a real model"]
    fn the_posts_that_come_back_are_the_ones_served() -> Result<(), BoxError> {
        common::choose_model();
        let reddit = stand_in();
        let (posts, summary) = report(&reddit.url(), "RISC-V boards")?;
        assert_eq!(
            posts,
            POSTS.map(|(title, path)| Post { title: title.into(), url: reddit.url() + path })
        );
        assert!(summary.contains("RISC-V"));
        Ok(())
    }
}
