//! Files of the Hugging Face hub, kept in its usual cache.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::{Context, Result};
use hf_hub::api::sync::ApiBuilder;
use hf_hub::{Cache, Repo};
use indicatif::{ProgressBar, ProgressStyle};

/// hf-hub's own download needs the file's revision in the answer to a ranged GET, and mirrors give it only to a HEAD.
pub fn fetch(repository: &str, name: &str) -> Result<PathBuf> {
    let (cache, repo) = (Cache::from_env(), Repo::model(repository.into()));
    if let Some(path) = cache.repo(repo.clone()).get(name) {
        return Ok(path);
    }
    let url = ApiBuilder::from_env().build()?.repo(repo.clone()).url(name);
    let client = |redirects| ureq::builder().try_proxy_from_env(true).redirects(redirects).build();
    let head = client(0).head(&url).call()?;
    let commit = head.header("x-repo-commit").filter(|commit| commit.chars().all(|c| c.is_ascii_hexdigit()));
    let commit = commit.context("the hub named no revision")?;
    let folder = cache.path().join(repo.folder_name()).join("snapshots").join(commit);
    fs::create_dir_all(&folder)?;

    let response = client(5).get(&url).call()?;
    let bar = ProgressBar::new(response.header("content-length").map_or(Ok(0), str::parse)?)
        .with_style(ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}")?)
        .with_message(name.to_owned());
    let (partial, path) = (folder.join(format!("{name}.{}.part", std::process::id())), folder.join(name));
    std::io::copy(&mut bar.wrap_read(response.into_reader()), &mut File::create(&partial)?)?;
    bar.finish();
    fs::rename(partial, &path)?;
    cache.repo(repo).create_ref(commit)?;
    Ok(path)
}
