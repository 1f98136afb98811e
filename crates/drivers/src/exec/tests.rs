//! What `exec` asks of a supervisor. To see it carried out needs root, and is left to the end-to-end cases.

use ::config::Exec as Settings;
use serde_json::{Value, json};

use super::*;
use crate::Resources;

fn plan(settings: Settings, config: Value) -> Result<Spec, DriverError> {
    Exec::new(settings).plan(TaskSpec {
        alloc_dir: "/a".into(),
        task_dir: "/a/web".into(),
        config: config.as_object().unwrap().clone(),
        resources: Resources { mhz_per_core: 2000, cpu_mhz: 100, memory_bytes: 10, memory_limit_bytes: Some(20) },
        ..TaskSpec::default()
    })
}

#[test]
fn a_task_is_isolated_as_its_config_and_the_plugin_say() {
    let chroot_env = [("/usr".into(), "opt".into()), ("/no/such".into(), "/x".into())].into();
    let settings = Settings { chroot_env, host_pids: true, host_ipc: true, ..Settings::default() };
    let spec = plan(settings, json!({"command": "app", "pid_mode": "private", "cap_add": ["kill"]})).unwrap();
    let expected = Isolation {
        root: "/a/web".into(),
        system: vec![Mount { source: "/usr".into(), target: "/opt".into(), read_only: true, ..Mount::default() }],
        mounts: vec![Mount { source: "/a/alloc".into(), target: "/alloc".into(), ..Mount::default() }],
        own_pids: true,
        own_ipc: false,
        bounding_capabilities: 0xa804_05fb,
        capabilities: 0x420,
    };
    assert_eq!(spec.isolation, Some(expected));
    assert_eq!(spec.env["USER"], "nobody");
    assert_eq!(
        spec.limits,
        Limits { memory_bytes: Some(20), reserved_bytes: Some(10), cpu_mhz: Some(100), required: true }
    );
}

#[test]
fn a_mistake_names_its_key() {
    for (config, message) in [
        (json!({}), r#""command" is required"#),
        (json!({"pidmode": "host"}), r#""pidmode" is not known to exec; did you mean "pid_mode"?"#),
        (json!({"ipc_mode": "none"}), r#""ipc_mode" must be "private" or "host", not "none""#),
        (json!({"cap_drop": ["x"]}), r#""cap_drop" names "x", which is not a capability"#),
        (
            json!({"command": "a", "cap_add": ["net_raw"]}),
            r#""cap_add" asks for what the plugin's allow_caps does not allow: net_raw"#,
        ),
    ] {
        assert_eq!(plan(Settings::default(), config).unwrap_err().to_string(), format!("config key {message}"));
    }
}
