//! Downloads from the Hugging Face hub, into the cache that its other clients use.
//!
//! This takes two kinds of request. The hub's own client is not used for them, since it takes longer
//! to build than all of spirl.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use ureq::config::RedirectAuthHeaders;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Body, Error};

/// How long the hub may take to start an answer.
const PATIENCE: Duration = Duration::from_secs(300);

/// The folder of the hub's cache and of the user's token.
fn home() -> Result<PathBuf> {
    let in_caches = || {
        let caches = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
        let caches = caches.or_else(|| Some(env::home_dir()?.join(".cache")))?;
        Some(caches.join("huggingface"))
    };
    let home = env::var_os("HF_HOME").map(PathBuf::from).or_else(in_caches);
    home.context("there is no folder for the cache; set HF_HOME")
}

/// What the hub has at this path, if anything.
fn get(path: &str) -> Result<Option<Body>> {
    let endpoint = env::var("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
    let mut request = ureq::get(format!("{}/{path}", endpoint.trim_end_matches('/')));
    let saved_token = || fs::read_to_string(home().ok()?.join("token")).ok();
    if let Some(token) = env::var("HF_TOKEN").ok().or_else(saved_token) {
        request = request.header("Authorization", format!("Bearer {}", token.trim()));
    }
    let roots = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
    let request = (request.config())
        .tls_config(roots.build())
        .redirect_auth_headers(RedirectAuthHeaders::SameHost)
        .timeout_connect(Some(PATIENCE))
        .timeout_recv_response(Some(PATIENCE));
    match request.build().call() {
        Ok(response) => Ok(Some(response.into_body())),
        Err(Error::StatusCode(404)) => Ok(None),
        Err(Error::StatusCode(401 | 403)) => {
            bail!("the hub has no such model, or wants an HF_TOKEN that may read it")
        }
        Err(error) => bail!("{endpoint}: {error}"),
    }
}

/// Writes a file, which appears whole or not at all.
fn save(path: &Path, mut contents: impl io::Read) -> Result<()> {
    let folder = path.with_file_name("");
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    io::copy(&mut contents, &mut draft)?;
    draft.persist(path)?;
    Ok(())
}

/// The commit of the model that is cached in `folder`, or else its latest. All files come from one.
fn commit(model: &str, folder: &Path) -> Result<String> {
    let reference = folder.join("refs/main");
    if let Ok(commit) = fs::read_to_string(&reference) {
        return Ok(commit.trim().into());
    }
    let body = get(&format!("api/models/{model}/revision/main"))?;
    let text = body.context("the hub has no such model")?.read_to_vec()?;
    let json: serde_json::Value = serde_json::from_slice(&text).unwrap_or_default();
    let commit = json["sha"].as_str().unwrap_or_default();
    ensure!(
        !commit.is_empty() && commit.bytes().all(|byte| byte.is_ascii_hexdigit()),
        "the hub's answer names no commit"
    );
    save(&reference, commit.as_bytes())?;
    Ok(commit.into())
}

/// The path of one of a model's files, or `None` if it has no such file. Either answer is cached,
/// and then needs no network.
pub fn download(model: &str, file: &str) -> Result<Option<PathBuf>> {
    let cache = match env::var_os("HF_HUB_CACHE") {
        Some(cache) => cache.into(),
        None => home()?.join("hub"),
    };
    let folder = cache.join(format!("models--{}", model.replace('/', "--")));
    let commit = commit(model, &folder)?;
    let path = folder.join("snapshots").join(&commit).join(file);
    let absence = folder.join(".no_exist").join(&commit).join(file);
    if path.is_file() {
        return Ok(Some(path));
    }
    if absence.exists() {
        return Ok(None);
    }

    let Some(body) = get(&format!("{model}/resolve/{commit}/{file}"))? else {
        save(&absence, io::empty())?;
        return Ok(None);
    };
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}")?;
    let bar = (body.content_length())
        .map_or_else(ProgressBar::no_length, ProgressBar::new)
        .with_style(style)
        .with_message(file.to_owned());
    save(&path, bar.wrap_read(body.into_reader()))?;
    bar.finish_and_clear();
    Ok(Some(path))
}
