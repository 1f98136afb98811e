//! Vault, secrets and workload identities.

use model::{ChangeMode, Identity, Secret, Vault};

use super::{check_cluster, settings, text, unless_empty, wire};
use crate::convert::write::{DEFAULT_IDENTITY, default_identity};
use crate::validate::{Place, escapes, first_repeats, is_identifier};

/// Only a template can run a script.
fn change_mode(word: &str, signal: &str, at: &Place) -> Option<ChangeMode> {
    at.one_of("ChangeMode", word, &["", "noop", "restart", "signal"], "Invalid change mode");
    let mode = word.parse().ok();
    let unnamed = mode == Some(ChangeMode::Signal) && signal.is_empty();
    at.invalid_if(unnamed, "ChangeSignal", r#"change_signal must be specified when using change_mode="signal""#);
    mode
}

pub fn vault(block: wire::Vault, at: &Place) -> Vault {
    let wire::Vault {
        policies,
        role,
        namespace,
        cluster,
        env,
        disable_file,
        change_mode: mode,
        change_signal,
        allow_token_expiration,
    } = block;
    at.warn_if(!policies.is_empty(), "Policies", "policies has no effect; Vault takes them from the role");
    check_cluster(&cluster, "Vault", at);
    Vault {
        role,
        namespace: namespace.unwrap_or_default(),
        cluster,
        env: env.unwrap_or_default(),
        disable_file: disable_file.unwrap_or_default(),
        change_mode: change_mode(text(&mode), text(&change_signal), at).unwrap_or(ChangeMode::Restart),
        change_signal: change_signal.unwrap_or_default().to_ascii_uppercase(),
        allow_token_expiration: allow_token_expiration.unwrap_or_default(),
    }
}

pub fn secrets(blocks: Vec<wire::Secret>, has_vault: bool, at: &Place) -> Vec<Secret> {
    for (index, _) in first_repeats(blocks.iter().map(|secret| &secret.name)) {
        at.item("Secrets", index).invalid("Name", format_args!("Duplicate secret {:?} found", blocks[index].name));
    }
    at.each("Secrets", blocks, |wire::Secret { name, provider, path, config, env }, at| {
        let at = at.named("secret", &name);
        at.invalid_if(!is_identifier(&name, "_"), "Name", "invalid name: use up to 128 letters, digits and '_'");
        at.invalid_if(provider.is_empty(), "Provider", "secret provider cannot be empty");
        at.invalid_if(path.is_empty(), "Path", "secret path cannot be empty");
        let built_in = matches!(provider.as_str(), "nomad" | "vault");
        at.invalid_if(built_in && !env.is_empty(), "Env", format_args!("{provider} provider cannot use the env block"));
        let plugin = format_args!("a secret provider plugin ({provider:?})");
        at.unsupported_if(!built_in && !provider.is_empty(), "Provider", plugin);
        at.invalid_if(provider == "vault" && !has_vault, "Provider", "the vault provider needs a vault block");
        let option = if provider == "vault" { "engine" } else { "namespace" };
        let has_others = built_in && config.iter().any(|(key, value)| key != option || !value.is_string());
        at.invalid_if(has_others, "Config", format_args!("the {provider} provider takes only the text {option:?}"));
        Secret { name, provider, path, config: settings(config), env }
    })
}

/// The default identity comes first, and only if the job says something about it.
pub fn identities(default: Option<wire::Identity>, others: Vec<wire::Identity>, at: &Place) -> Vec<Identity> {
    let default = default.map(|block| task_identity(block, at.field("Identity")));
    let mut identities: Vec<_> = default.into_iter().chain(at.each("Identities", others, task_identity)).collect();
    identities.retain(|identity| *identity != default_identity());
    identities.sort_by_key(|identity| identity.name != DEFAULT_IDENTITY);
    let twice = identities.get(1).is_some_and(|second| second.name == DEFAULT_IDENTITY);
    at.invalid_if(twice, "Identities", "the default identity is defined twice; give the others a name");
    identities
}

fn task_identity(mut block: wire::Identity, at: Place) -> Identity {
    block.name = unless_empty(block.name).unwrap_or_else(|| DEFAULT_IDENTITY.to_owned());
    let at = at.named("identity", &block.name);
    at.invalid_if(
        !is_identifier(&block.name, "-_"),
        "Name",
        "invalid name: use up to 128 letters, digits, '-' and '_'",
    );
    let mut identity = identity(block, &at);
    if identity.name == DEFAULT_IDENTITY {
        at.invalid_if(identity.ttl.is_some(), "TTL", "the default identity cannot have a ttl");
        if identity.audience.is_empty() {
            identity.audience = default_identity().audience;
        }
    } else {
        at.warn_if(identity.audience.is_empty(), "Audience", "identities without an audience are insecure");
        at.warn_if(identity.ttl.is_none(), "TTL", "identities without an expiration are insecure");
        let stale = identity.env && identity.ttl.is_some() && identity.change_mode != Some(ChangeMode::Restart);
        at.warn_if(
            stale,
            "Env",
            r#"without change_mode="restart" the task never sees a renewed token in its environment"#,
        );
    }
    identity
}

pub fn identity(block: wire::Identity, at: &Place) -> Identity {
    let wire::Identity { name, audience, change_mode: mode, change_signal, env, file, filepath, service_name, ttl } =
        block;
    at.invalid_if(audience.iter().any(String::is_empty), "Audience", "an empty string is an invalid audience");
    let change_mode = change_mode(&mode, &change_signal, at);
    let stray = !change_signal.is_empty() && change_mode != Some(ChangeMode::Signal);
    at.invalid_if(stray, "ChangeSignal", r#"can only use change_signal with change_mode="signal""#);
    at.invalid_if(
        !file && !filepath.is_empty(),
        "Filepath",
        "file parameter must be true in order to specify filepath",
    );
    at.invalid_if(escapes(&filepath), "Filepath", format_args!("filepath escapes allocation directory: {filepath:?}"));
    let ttl = Some(at.duration("TTL", ttl)).filter(|ttl| !ttl.is_zero());
    Identity { name, audience, change_mode, change_signal, env, file, filepath, service_name, ttl }
}
