//! Processes and agents that end with their test.

use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};
use tempfile::TempDir;

/// Only a broken test waits this long.
const PATIENCE: Duration = Duration::from_secs(30);

/// The binary, at the top of the repository and clear of the user's own settings.
pub fn berth(args: &[&str]) -> Command {
    program(env!("CARGO_BIN_EXE_berth"), args)
}

/// The same for a link to the binary, or a shell that calls it.
pub fn program(path: impl AsRef<OsStr>, args: &[&str]) -> Command {
    let mut command = Command::new(path);
    command.args(args).current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../..")).stdin(Stdio::null());
    command.env_clear().env("PATH", "/usr/bin:/bin");
    // Whatever Consul this machine has stays out of it.
    command.env("CONSUL_HTTP_ADDR", "unix:///dev/null");
    command
}

/// The exit code, and all that was printed.
pub fn run(args: &[&str]) -> (Option<i32>, String) {
    Process::start(berth(args)).finish()
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

#[track_caller]
pub fn until<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The body of a 200.
pub fn http(address: &str, method: &str, path: &str, body: &str) -> Result<String, String> {
    let mut answer = String::new();
    let request = format!("{method} {path} HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    let exchange = |mut stream: TcpStream| {
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.write_all(request.as_bytes())?;
        stream.read_to_string(&mut answer)
    };
    TcpStream::connect(address).and_then(exchange).map_err(|error| error.to_string())?;
    match answer.split_once("\r\n\r\n") {
        Some((head, body)) if head.starts_with("HTTP/1.0 200") => Ok(body.to_owned()),
        _ => Err(answer),
    }
}

/// A running program, with both of its output streams read line by line.
pub struct Process {
    child: Child,
    lines: Receiver<String>,
    pub seen: String,
}

impl Process {
    pub fn start(mut command: Command) -> Self {
        let (reader, writer) = std::io::pipe().unwrap();
        let child = command.stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            BufReader::new(reader).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self { child, lines, seen: String::new() }
    }

    /// Waits for a line with `marker`, and gives what follows it there.
    #[track_caller]
    pub fn wait_for(&mut self, marker: &str) -> String {
        self.try_wait_for(marker).unwrap_or_else(|| panic!("no {marker:?} in:\n{}", self.seen))
    }

    fn try_wait_for(&mut self, marker: &str) -> Option<String> {
        loop {
            if let Some((_, rest)) = self.seen.split_once(marker) {
                return rest.lines().next().map(str::to_owned);
            }
            self.seen += &(self.lines.recv_timeout(PATIENCE).ok()? + "\n");
        }
    }

    /// Does not wait.
    pub fn line_so_far(&mut self, marker: &str) -> Option<String> {
        self.seen.extend(self.lines.try_iter().map(|line| line + "\n"));
        self.seen.lines().find(|line| line.contains(marker)).map(str::to_owned)
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id().cast_signed()), signal).unwrap();
    }

    pub fn finish(&mut self) -> (Option<i32>, String) {
        while let Ok(line) = self.lines.recv_timeout(PATIENCE) {
            self.seen += &(line + "\n");
        }
        (until("the process to end", || self.child.try_wait().unwrap()).code(), self.seen.clone())
    }
}

/// Asks first, so that a development agent ends its tasks.
impl Drop for Process {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            self.signal(Signal::SIGTERM);
            while self.lines.recv_timeout(PATIENCE).is_ok() {}
            let _ = self.child.kill().and_then(|()| self.child.wait());
        }
    }
}

/// An agent with a folder of its own. Its configuration is `base.hcl` and then `test.hcl` in that folder.
pub struct Agent {
    pub process: Process,
    pub http: String,
    pub rpc: String,
    pub folder: TempDir,
}

impl Agent {
    /// A server and a client that end their tasks when they end, once the node is ready.
    pub fn dev(config: &str) -> Self {
        let agent = Self::start(TempDir::new().unwrap(), &["-dev"], config);
        agent.ready_node();
        agent
    }

    pub fn start(folder: TempDir, flags: &[&str], config: &str) -> Self {
        fs::write(folder.path().join("test.hcl"), config).unwrap();
        for _ in 0..5 {
            let free = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
            let [http, rpc] = free.map(|listener| listener.local_addr().unwrap());
            let base = format!(
                r#"data_dir = "{}/data"
                bind_addr = "127.0.0.1"
                ports {{ http = {}, rpc = {} }}
                server {{ bootstrap_expect = 1 }}
                client {{ network_interface = "lo" }}
                plugin "raw_exec" {{ config {{ enabled = true }} }}"#,
                folder.path().display(),
                http.port(),
                rpc.port(),
            );
            fs::write(folder.path().join("base.hcl"), base).unwrap();
            let mut command = berth(&["agent", "-config", folder.path().to_str().unwrap()]);
            command.args(flags);
            let mut process = Process::start(command);
            if process.try_wait_for("agent started").is_some() {
                return Self { process, http: http.to_string(), rpc: rpc.to_string(), folder };
            }
            // Another program may have taken a port since it was found free.
            assert_has(&process.seen, &["the port is already in use"]);
        }
        panic!("no ports stay free");
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn get(&self, path: &str) -> Value {
        serde_json::from_str(&http(&self.http, "GET", path, "").unwrap()).unwrap()
    }

    pub fn put(&self, path: &str, body: &Value) -> Value {
        serde_json::from_str(&http(&self.http, "PUT", path, &body.to_string()).unwrap()).unwrap()
    }

    pub fn submit(&self, jobspec: &str) {
        let job = self.put("/v1/jobs/parse", &json!({ "JobHCL": jobspec }));
        self.put("/v1/jobs", &json!({ "Job": job }));
    }

    /// Returns once its task, `t`, runs. Gives the allocation's ID.
    pub fn run_sleeper(&self, name: &str, in_group: &str) -> String {
        let task =
            "driver = \"raw_exec\"\nconfig {\ncommand = \"/bin/sh\"\nargs = [\"-c\", \"seq 9; exec sleep 600\"]\n}";
        self.submit(&format!("job {name:?} {{\ngroup \"g\" {{\n{in_group}\ntask \"t\" {{\n{task}\n}}\n}}\n}}"));
        let is_running = |alloc: &Value| alloc["JobID"] == name && alloc["ClientStatus"] == "running";
        let running = || self.get("/v1/allocations").as_array()?.iter().find(|alloc| is_running(alloc)).cloned();
        until("the task to run", running)["ID"].as_str().unwrap().to_owned()
    }

    pub fn ready_node(&self) -> Value {
        let node =
            until("a ready node", || Some(self.get("/v1/nodes")[0].clone()).filter(|node| node["Status"] == "ready"));
        self.get(&format!("/v1/node/{}", node["ID"].as_str().unwrap()))
    }
}
