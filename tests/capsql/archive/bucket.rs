//! An S3 bucket over a folder, which can kill its client while a given write is under way.

use std::io::Write;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use crate::support::files_under;
use crate::support::http::{Request, response};

const CHANGED: &str = "Last-Modified: Mon, 02 Mar 2026 00:00:00 GMT\r\nETag: \"any\"";

/// Runs the command on the bucket `plans`, and counts its steps. Each write has two: it has arrived, and it is stored.
pub fn run(command: &mut Command, folder: &Path, killed_at_step: Option<usize>) -> (ExitStatus, usize) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    command.env("AWS_ENDPOINT_URL", format!("http://{}", listener.local_addr().unwrap()));
    command.envs([("AWS_ACCESS_KEY_ID", "id"), ("AWS_SECRET_ACCESS_KEY", "key")]);
    let (mut child, mut steps) = (command.stdout(Stdio::null()).spawn().unwrap(), 0);
    loop {
        let Ok((mut stream, _)) = listener.accept() else {
            match child.try_wait().unwrap() {
                Some(status) => return (status, steps),
                None => std::thread::sleep(Duration::from_millis(1)),
            }
            continue;
        };
        stream.set_nonblocking(false).unwrap();
        let request = Request::read(&stream);
        let mut is_the_step = || {
            let is_write = ["PUT", "POST"].contains(&request.method());
            steps += usize::from(is_write);
            is_write && Some(steps - 1) == killed_at_step
        };
        let answer = (!is_the_step()).then(|| answer(&request, folder)).filter(|_| !is_the_step());
        let Some(answer) = answer else {
            child.kill().unwrap();
            return (child.wait().unwrap(), steps);
        };
        stream.write_all(&answer).unwrap();
    }
}

fn answer(request: &Request, folder: &Path) -> Vec<u8> {
    let (method, url, body) = (request.method(), request.url(), &request.body);
    let range = request.header("range").and_then(|range| range.strip_prefix("bytes=")?.split_once('-'));
    let range: Option<(usize, usize)> = range.map(|(first, last)| (first.parse().unwrap(), last.parse().unwrap()));
    let reply = |status: &str, body: &[u8]| {
        let mut bytes = response(&format!("{status}\r\n{CHANGED}"), body);
        if method == "HEAD" {
            bytes.truncate(bytes.len() - body.len());
        }
        bytes
    };
    let path = folder.join(url.path().trim_start_matches("/plans").trim_start_matches('/').replace("%3D", "="));
    let prefix = url.query_pairs().find(|pair| pair.0 == "prefix");
    match (method, prefix, std::fs::read(&path), range) {
        ("PUT", ..) => {
            std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(path, body)).unwrap();
            reply("200 OK", b"")
        }
        ("POST", ..) => {
            let key = str::from_utf8(body).unwrap().split("Key>").nth(1).unwrap().trim_end_matches("</");
            std::fs::remove_file(folder.join(key)).ok();
            reply("200 OK", format!("<DeleteResult><Deleted><Key>{key}</Key></Deleted></DeleteResult>").as_bytes())
        }
        (_, Some((_, prefix)), ..) => {
            let entry = |file: PathBuf| {
                let (key, size) = (file.strip_prefix(folder).unwrap().display(), file.metadata().unwrap().len());
                format!(
                    "<Contents><Key>{key}</Key><Size>{size}</Size><LastModified>2026-03-02T00:00:00Z</LastModified></Contents>"
                )
            };
            let entries: String = files_under(folder.join(&*prefix)).into_iter().map(entry).collect();
            reply("200 OK", format!("<ListBucketResult>{entries}</ListBucketResult>").as_bytes())
        }
        (_, _, Ok(bytes), Some((first, last))) => {
            let status = format!("206 Partial Content\r\nContent-Range: bytes {first}-{last}/{}", bytes.len());
            reply(&status, &bytes[first..=last])
        }
        (_, _, Ok(bytes), None) => reply("200 OK", &bytes),
        _ => reply("404 Not Found", b""),
    }
}
