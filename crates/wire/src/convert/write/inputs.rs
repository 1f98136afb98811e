//! A task's files and credentials.

use super::{nanos, number, settings, wire, word};

pub use model::DEFAULT_IDENTITY;

/// The identity that every task has, when the job says nothing about it.
pub fn default_identity() -> model::Identity {
    model::Identity {
        name: DEFAULT_IDENTITY.to_owned(),
        audience: vec!["nomadproject.io".to_owned()],
        ..model::Identity::default()
    }
}

pub fn identity(identity: model::Identity) -> wire::Identity {
    let model::Identity { name, audience, change_mode, change_signal, env, file, filepath, service_name, ttl } =
        identity;
    wire::Identity {
        name,
        audience,
        change_mode: change_mode.and_then(word).unwrap_or_default(),
        change_signal,
        env,
        file,
        filepath,
        service_name,
        ttl: ttl.unwrap_or_default().into(),
    }
}

pub fn template(template: model::Template) -> wire::Template {
    let model::Template {
        source,
        data,
        destination,
        change_mode,
        change_signal,
        change_script,
        once,
        splay,
        perms,
        uid,
        gid,
        left_delimiter,
        right_delimiter,
        env,
        wait,
        error_on_missing_key,
        vault_grace,
    } = template;
    wire::Template {
        source_path: Some(source),
        embedded_tmpl: Some(data),
        dest_path: Some(destination),
        change_mode: word(change_mode),
        change_signal: Some(change_signal),
        change_script: change_script.map(script),
        once: Some(once),
        splay: nanos(splay),
        perms: Some(perms),
        uid: uid.and_then(number),
        gid: gid.and_then(number),
        left_delim: Some(left_delimiter),
        right_delim: Some(right_delimiter),
        envvars: Some(env),
        wait: wait
            .map(|model::TemplateWait { min, max }| wire::Wait { min: min.and_then(nanos), max: max.and_then(nanos) }),
        err_missing_key: Some(error_on_missing_key),
        vault_grace: nanos(vault_grace),
    }
}

fn script(script: model::ChangeScript) -> wire::ChangeScript {
    let model::ChangeScript { command, args, timeout, fail_on_error } = script;
    wire::ChangeScript { command: Some(command), args, timeout: nanos(timeout), fail_on_error: Some(fail_on_error) }
}

pub fn artifact(artifact: model::Artifact) -> wire::Artifact {
    let model::Artifact { source, destination, mode, options, headers, insecure, chown } = artifact;
    wire::Artifact {
        getter_source: Some(source),
        relative_dest: Some(destination),
        getter_mode: word(mode),
        getter_options: options,
        getter_headers: headers,
        getter_insecure: Some(insecure),
        chown,
    }
}

pub fn volume_mount(volume_mount: model::VolumeMount) -> wire::VolumeMount {
    let model::VolumeMount { volume, destination, read_only, propagation, selinux_label } = volume_mount;
    wire::VolumeMount {
        volume: Some(volume),
        destination: Some(destination),
        read_only: Some(read_only),
        propagation_mode: word(propagation),
        selinux_label: Some(selinux_label),
    }
}

pub fn vault(vault: model::Vault) -> wire::Vault {
    let model::Vault {
        role,
        namespace,
        cluster,
        env,
        disable_file,
        change_mode,
        change_signal,
        allow_token_expiration,
    } = vault;
    wire::Vault {
        role,
        namespace: Some(namespace),
        cluster,
        env: Some(env),
        disable_file: Some(disable_file),
        change_mode: word(change_mode),
        change_signal: Some(change_signal),
        allow_token_expiration: Some(allow_token_expiration),
        policies: Vec::new(),
    }
}

pub fn secret(secret: model::Secret) -> wire::Secret {
    let model::Secret { name, provider, path, config, env } = secret;
    wire::Secret { name, provider, path, config: settings(config), env }
}
