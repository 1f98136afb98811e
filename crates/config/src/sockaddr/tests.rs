//! Templates over the interfaces of one made-up machine.

use super::*;

pub(crate) fn addresses() -> Vec<InterfaceAddress> {
    let interfaces = [
        ("lo", "up|loopback", "127.0.0.1/8 ::1/128"),
        ("eth0", "up|broadcast", "10.1.0.5/16 192.168.1.5/24 fd00::5/64 fe80::5/64"),
        ("eth1", "up|broadcast", "172.16.0.9/12 93.184.0.9/24 192.0.2.9/24"),
        ("off0", "broadcast", "10.9.0.1/8"),
    ];
    let expand = |(name, flags, addresses): (&'static str, &'static str, &'static str)| {
        addresses.split(' ').map(move |address| InterfaceAddress {
            interface: name.to_owned(),
            address: address.parse().unwrap(),
            flags: flags.split('|').map(str::to_owned).collect(),
            default_route: name == "eth1",
        })
    };
    interfaces.into_iter().flat_map(expand).collect()
}

#[track_caller]
fn check_each(before: &str, after: &str, cases: &[(&str, &str)]) {
    for (middle, expected) in cases {
        let template = format!("{{{{ {before}{middle}{after} }}}}");
        let rendered = render(&template, &addresses()).unwrap_or_else(|error| error.to_string());
        assert_eq!(rendered.trim_start_matches("error calling "), *expected, "{template}");
    }
}

#[test]
fn shortcuts() {
    let cases = [
        ("GetPrivateIP", "172.16.0.9"),
        ("GetPrivateIPs", "172.16.0.9 10.1.0.5 192.168.1.5 fd00::5"),
        ("GetPublicIP", "93.184.0.9"),
        ("GetPublicIPs", "93.184.0.9"),
        ("GetInterfaceIP `eth0`", "10.1.0.5"),
        ("GetInterfaceIP `lo`", "127.0.0.1"),
        ("GetInterfaceIP `none`", ""),
        ("GetInterfaceIPs `eth0|lo`", "127.0.0.1 10.1.0.5 192.168.1.5 fd00::5 fe80::5 ::1"),
        ("GetDefaultInterfaces | attr `name`", "eth1"),
        ("GetPublicInterfaces | attr `address`", "93.184.0.9"),
        (
            "range GetPrivateInterfaces | limit 2 }}{{ attr `address` . }}@{{ .Name }} {{ end",
            "172.16.0.9@eth1 10.1.0.5@eth0 ",
        ),
    ];
    check_each("", "", &cases);
}

#[test]
fn filters_and_orders() {
    let cases = [
        ("include `address` `^10.*16$`", "10.1.0.5"),
        ("include `flags` `forwardable|up` | include `type` `IPv6`", "fd00::5"),
        ("include `flag` `down`", "10.9.0.1"),
        ("exclude `flags` `global unicast`", "127.0.0.1 ::1 fe80::5"),
        ("include `network` `10.1.0.0/24|172.16.0.0/12`", "172.16.0.9"),
        ("include `RFC` `4193|5737`", "fd00::5 192.0.2.9"),
        ("include `size` `8`", "127.0.0.1 10.9.0.1"),
        ("unique `name` | offset -2", "172.16.0.9 10.9.0.1"),
        ("offset 9", "10.9.0.1"),
        ("offset 50", ""),
        ("sort `-type,address` | limit 4", "::1 fd00::5 fe80::5 10.1.0.5"),
        ("sort `default,-size` | limit 3", "93.184.0.9 192.0.2.9 172.16.0.9"),
        ("sort `-private,+name` | limit 2", "93.184.0.9 10.1.0.5"),
    ];
    check_each("GetAllInterfaces | ", " | join `address` ` `", &cases);
}

#[test]
fn attributes_and_sums() {
    let cases = [
        ("math `address` `+256` | join `string`", "192.168.2.5/24,fd00::105/64"),
        ("math `network` `-2` | join `address`", "192.168.1.254,fd00::ffff:ffff:ffff:fffe"),
        ("math `network` `+258` | join `address`", "192.168.1.2,fd00::102"),
        ("math `mask` `8` | join `string`", "192.0.0.0/8,fd00::/8"),
        ("join `size`", "256,18446744073709551616"),
        ("join `netmask`", "255.255.255.0,ffff:ffff:ffff:ffff::"),
        ("join `first_usable`", "192.168.1.1,fd00::"),
        ("join `last_usable`", "192.168.1.254,fd00::ffff:ffff:ffff:ffff"),
        ("join `hex`", "c0a80105,fd000000000000000000000000000005"),
        ("join `flags`", "up|broadcast,up|broadcast"),
    ];
    check_each("GetAllInterfaces | offset 3 | limit 2 | ", " `,`", &cases);
}

#[test]
fn mistakes_are_named() {
    let cases = [
        ("GetPrivateIp", "function \"GetPrivateIp\" not defined; did you mean GetPrivateIP?"),
        ("nomadVar `a`", "function \"nomadVar\" not defined"),
        ("GetInterfaceIP", "GetInterfaceIP: wrong number of arguments: expected 1, got 0"),
        ("GetInterfaceIP `(`", "GetInterfaceIP: \"(\" is not a regular expression"),
        ("GetAllInterfaces | attr `adress`", "attr: there is no attribute \"adress\"; did you mean \"address\"?"),
        ("GetAllInterfaces | include `rfc` `1`", "include: \"1\" is not a known RFC"),
        ("GetPrivateIP | limit 1", "limit: the last argument must be a list of interfaces"),
    ];
    check_each("", "", &cases);
}

#[test]
fn what_depends_on_the_machine_is_no_mistake() {
    let template = "{{ (index GetAllInterfaces 2).Name }}";
    assert_eq!(render(template, &addresses()).unwrap(), "eth0");
    assert!(check(template).is_ok() && render(template, &[]).is_err());
    assert!(check("{{ index 1 2 }}").is_err());
}

#[test]
fn text_and_work_are_bounded() {
    let too_long = "the template makes more text than the limit of 4096 bytes";
    let cases = [
        ("printf `%s:%d` GetPrivateIP 4647", "172.16.0.9:4647"),
        ("printf `%60000d` 1", too_long),
        ("range 4000 }}long{{ end", too_long),
        (
            "$a := `a` }}{{ range 60 }}{{ $a = print $a $a }}{{ end",
            "print: over the limit of 16777216 bytes in a value or the output",
        ),
        ("range 1000000000 }}{{ end", "over the limit of 67108864 bytes of work in one rendering"),
        ("block `x` . }}{{ template `x` }}{{ end", "over the limit of 200 levels of templates and blocks"),
        ("range 4000 }}{{ $a := GetPublicIP }}{{ end", "GetPublicIP: the template passes the limit of 1024 calls"),
    ];
    check_each("", "", &cases);
}
