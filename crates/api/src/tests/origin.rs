//! Requests as browsers send them, on behalf of the agent's own pages and of other sites.

use super::*;

const WRITE: &str = "POST /v1/search";
const READ: &str = "GET /v1/jobs";
const GET_THAT_WRITES: &str = "GET /v1/client/gc";
const WEBSOCKET: &str = "GET /v1/job/web/action";

/// Asserts of each request whether it is let in. Its headers are `NAME=VALUE`, separated by spaces.
async fn check_requests(adjust: impl FnOnce(&mut config::Agent), cases: &[(&str, &str, bool)]) {
    let agent = Agent::with(|config| adjust(&mut config.agent)).await;
    for (line, headers, is_let_in) in cases {
        let (method, path) = line.split_once(' ').unwrap();
        let pairs = headers.split_whitespace().map(|pair| pair.split_once('=').unwrap());
        let request = pairs.fold(Request::builder(), |request, (name, value)| request.header(name, value));
        let request = request.method(method).uri(path).body(Body::empty()).unwrap();
        let status = agent.api.router().oneshot(request).await.unwrap().status();
        assert_eq!(status != 403, *is_let_in, "{line} with {headers}: {status}");
    }
}

fn on_a_network(agent: &mut config::Agent) {
    agent.bind.http = vec![([192, 0, 2, 1], 4646).into()];
}

fn invite(agent: &mut config::Agent, origin: &str) {
    agent.http_api_response_headers.insert("Access-Control-Allow-Origin".into(), origin.into());
}

#[tokio::test]
async fn another_site_cannot_write() {
    let cases = [
        (WRITE, "host=berth.test", true),
        (WRITE, "host=berth.test accept-language=* sec-fetch-mode=cors", true),
        (WRITE, "host=berth.test accept-language=en", true),
        (WRITE, "host=berth.test origin=http://berth.test", true),
        (WRITE, "host=10.0.0.1 origin=http://berth.test x-forwarded-host=berth.test", true),
        (WRITE, "host=10.0.0.1 origin=https://berth.test sec-fetch-site=same-origin", true),
        (WRITE, "host=berth.test origin=http://other.test", false),
        (WRITE, "host=berth.test origin=http://berth.test:8080", false),
        (WRITE, "host=berth.test origin=null", false),
        (WRITE, "host=berth.test sec-fetch-site=same-site", false),
        (WRITE, "host=berth.test sec-fetch-site=cross-site", false),
        (READ, "host=berth.test sec-fetch-site=cross-site", true),
        (WEBSOCKET, "host=berth.test origin=http://berth.test", true),
        (WEBSOCKET, "host=berth.test origin=http://other.test", false),
        (GET_THAT_WRITES, "host=berth.test", true),
        (GET_THAT_WRITES, "host=berth.test sec-fetch-site=cross-site", false),
        (GET_THAT_WRITES, "host=berth.test accept-language=en", false),
    ];
    check_requests(on_a_network, &cases).await;
}

#[tokio::test]
async fn a_cors_header_invites_only_an_origin_that_it_names() {
    let from_board = "host=localhost origin=https://board.test sec-fetch-site=cross-site";
    let from_other = "host=localhost origin=https://other.test sec-fetch-site=cross-site";
    let named = [(WRITE, from_board, true), (WRITE, from_other, false)];
    check_requests(|agent| invite(agent, "https://board.test"), &named).await;
    check_requests(|agent| invite(agent, "*"), &[(WRITE, from_board, false), (READ, from_board, true)]).await;
}

#[tokio::test]
async fn an_open_agent_on_loopback_answers_no_page_under_a_strange_name() {
    let rebound = "host=other.test:4646 accept-language=en";
    let cases = [
        (READ, rebound, false),
        (WRITE, "host=other.test:4646 origin=http://other.test:4646", false),
        (READ, "host=localhost.other.test accept-language=en", false),
        (READ, "host=other.test:4646", true),
        (READ, "host=proxy.test accept-language=en sec-fetch-mode=cors", true),
        (READ, "host=LocalHost:4646 accept-language=en", true),
        (READ, "host=[::1]:4646 accept-language=en", true),
        (READ, "host=127.0.0.1 accept-language=en", true),
    ];
    check_requests(|_| {}, &cases).await;
    check_requests(|agent| invite(agent, "http://other.test:4646"), &[(READ, rebound, true)]).await;
    check_requests(on_a_network, &[(READ, rebound, true)]).await;
}
