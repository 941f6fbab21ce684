//! The image and the chart, after `push.sh` has pushed them to a registry on loopback.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use testbed::{
    Client, Cluster, Daemon, Invocation, Scratch, eventually, free_port, node, programs,
};

use super::{VERSION, directory, extract, invoke, released_binary, script, script_in};
use crate::deploy::helm::{Helm, NAMESPACE, with_gpu};
use crate::deploy::image::ImageConfig;
use crate::deploy::json::{items, string};
use crate::deploy::pod::Pod;
use crate::harness::{Harness, has_gpu_keys};

const CA_BUNDLE: &str = "etc/ssl/certs/ca-certificates.crt";

/// A registry that holds a copy of the release, signed with a throwaway key.
struct Registry {
    _server: Daemon,
    files: Scratch,
    /// The image's name, without a tag.
    image: String,
}

impl Registry {
    fn with_release() -> Self {
        let files = Scratch::default();
        let address = format!("127.0.0.1:{}", free_port());
        let serve = invoke(programs::dist_tool("crane"), &files).words("registry serve --address");
        let server = serve.args([&address]).start();
        let client = Client::new(&format!("http://{address}"), "");
        eventually("the registry is up", || client.is_ok("/v2/"));
        let registry = Self {
            _server: server,
            files,
            image: format!("{address}/owner/poolkeeper"),
        };
        registry.push(&format!("{address}/Owner/poolkeeper"));
        registry
    }

    fn push(&self, image: &str) {
        let files = &self.files;
        fs::create_dir(files.join("target")).unwrap();
        let copy = invoke("cp", files).words("-R").args([directory()]);
        copy.words("target").run().exits(0);
        // These list no service, so cosign calls none.
        for command in [
            "generate-key-pair",
            "signing-config create --out signing-config.json",
            "trusted-root create --out trusted-root.json",
        ] {
            self.tool("cosign", command).run().exits(0);
        }
        script("push.sh", files)
            .env("IMAGE", image)
            .env("REGISTRY_USER", "user")
            .env("REGISTRY_PASSWORD", "password")
            .env("COSIGN_PASSWORD", "")
            .args(["--key", &files.join("cosign.key")])
            .args(["--signing-config", &files.join("signing-config.json")])
            .args(["--trusted-root", &files.join("trusted-root.json")])
            .run()
            .exits(0);
    }

    fn tool(&self, name: &str, arguments: &str) -> Invocation {
        invoke(programs::dist_tool(name), &self.files)
            .env("COSIGN_PASSWORD", "")
            .words(arguments)
    }

    fn tagged_image(&self) -> String {
        format!("{}:{VERSION}", self.image)
    }

    /// Unpacks the image for one architecture into `root`, and returns its configuration.
    fn pull(&self, reference: &str, architecture: &str, root: &str) -> ImageConfig {
        let crane = |command: &str, rest: &str| {
            let arguments = format!("{command} --platform linux/{architecture} {reference} {rest}");
            self.tool("crane", &arguments).run().exits(0)
        };
        crane("export", "root.tar");
        extract("root.tar", root, &self.files);
        let mut config = crane("config", "").json();
        assert_eq!(config["architecture"], architecture);
        serde_json::from_value(config["config"].take()).unwrap()
    }
}

#[test]
#[ignore = "needs `make dist`"]
fn the_pulled_chart_installs_and_the_pulled_image_syncs_a_node() {
    let registry = Registry::with_release();
    let helm = Helm::find().unwrap();
    let cluster = Cluster::fresh();
    let helm = |arguments: &str| {
        let command = cluster.invoke(helm.program()).words(arguments);
        command.run().exits(0)
    };
    let image = &registry.image;
    helm(&format!(
        "pull oci://{image}/charts/poolkeeper --version {VERSION} --plain-http"
    ));
    let values = with_gpu(&format!("guard: true, image: {{repository: '{image}'}}"));
    cluster.files.write("values.yaml", format!("{{{values}}}"));
    helm(&format!(
        "install poolkeeper poolkeeper-{VERSION}.tgz -n {NAMESPACE} --create-namespace -f values.yaml"
    ));

    cluster.register(node("n1", "gpu"));
    let pod = Pod::of(&cluster, "deployment/poolkeeper", "n1");
    let config = registry.pull(pod.image(), "amd64", &pod.root());
    let running = pod.in_image(&config).start();
    pod.await_probes();
    cluster.await_node("n1", has_gpu_keys);
    cluster.register(node("n2", "gpu"));
    cluster.await_node("n2", has_gpu_keys);
    cluster.kubectl("wait --for=condition=InSync nodepoolpolicies/gpu --timeout=1m");
    let uid_map = fs::read_to_string(format!("/proc/{}/uid_map", running.id())).unwrap();
    assert_eq!(uid_map.split_whitespace().next(), Some("65532"));
    running.stop();
    pod.permissions.assert_none_denied();
}

#[test]
#[ignore = "needs `make dist`"]
fn the_image_has_the_files_and_the_configuration_that_the_dockerfile_gives() {
    let registry = Registry::with_release();
    let files = &registry.files;
    let index = registry.tool("crane", &format!("manifest {}", registry.tagged_image()));
    let index = index.run().exits(0).json();
    let platforms: Vec<&Value> = items(&index["manifests"])
        .map(|manifest| &manifest["platform"])
        .collect();
    assert_eq!(
        json!(platforms),
        json!([{"os": "linux", "architecture": "amd64"}, {"os": "linux", "architecture": "arm64"}])
    );

    // The Dockerfile's scripts get only the files that `.dockerignore` lets through.
    let context = files.join("context");
    let rules = fs::read_to_string(programs::root().join(".dockerignore")).unwrap();
    let included = rules.lines().filter_map(|line| line.strip_prefix('!'));
    let tar = invoke("tar", files).words("-cf context.tar -C");
    tar.args([programs::root()]).args(included).run().exits(0);
    extract("context.tar", &context, files);
    let cargo = invoke(env!("CARGO"), files).words("metadata --no-deps --format-version 1");
    let cargo = cargo.words("--manifest-path context/Cargo.toml");
    cargo.run().exits(0);

    fs::create_dir(files.join("target/binaries")).unwrap();
    for architecture in ["amd64", "arm64"] {
        let pulled = files.join(&format!("pulled-{architecture}"));
        let config = registry.pull(&registry.tagged_image(), architecture, &pulled);
        assert_eq!(config, ImageConfig::of_dockerfile());

        let platform = format!("linux-{architecture}");
        let binary = files.join(&format!("target/binaries/poolkeeper-{VERSION}-{platform}"));
        fs::copy(released_binary(&platform, files), binary).unwrap();
        script_in(Path::new(&context), "image-root.sh", files)
            .args([architecture, architecture])
            .run()
            .exits(0);
        let diff = invoke("diff", files).args(["-r", architecture, &pulled]);
        diff.run().exits(0);

        // These tests own the files, unlike the image's user, who has only the rights of others.
        let unreadable = invoke("find", files).args([&pulled]);
        let unreadable =
            unreadable.words("-mindepth 1 ( ! -perm -o=r -o -perm -u=x ! -perm -o=x )");
        assert_eq!(unreadable.run().exits(0).stdout, "");
    }
}

#[test]
#[ignore = "needs `make dist`"]
fn the_binary_trusts_the_images_ca_certificates_and_no_others() {
    let registry = Registry::with_release();
    let cluster = Cluster::shared();
    cluster.register(node("n1", "gpu"));
    let root = cluster.files.join("root");
    let config = registry.pull(&registry.tagged_image(), "amd64", &root);
    let bundle = fs::read_to_string(format!("{root}/{CA_BUNDLE}")).unwrap();
    // These CAs sign for the APIs of AWS, Google and Azure.
    for name in ["Amazon Root CA 1", "GTS Root R1", "DigiCert Global Root G2"] {
        assert!(bundle.contains(name), "{name}");
    }

    // Without a CA of its own, this connection uses the system's, as the clouds' clients do.
    let user = json!({"token": cluster.token("admin")});
    let kubeconfig = cluster.kubeconfig_with("no-ca", json!({"certificate-authority": null}), user);
    let kubeconfig = fs::read(kubeconfig).unwrap();
    cluster.files.write("root/kubeconfig", kubeconfig);
    let pools = || {
        let entrypoint = Invocation::new(config.command(&root), &cluster.files);
        entrypoint.words("pools --kubeconfig /kubeconfig").run()
    };
    pools().exits(2).stderr_has("certificate");
    let cluster_ca = fs::read_to_string(cluster.ca_file()).unwrap();
    let path = format!("root/{CA_BUNDLE}");
    cluster.files.write(&path, bundle + &cluster_ca);
    pools().exits(0).stdout_has("gpu");
}

#[test]
#[ignore = "needs `make dist`"]
fn the_image_the_chart_and_the_checksums_are_signed() {
    let registry = Registry::with_release();
    let other_key = "generate-key-pair --output-key-prefix other";
    registry.tool("cosign", other_key).run().exits(0);
    let image = registry.tagged_image();
    let index = registry.tool("crane", &format!("manifest {image}"));
    let index = index.run().exits(0).json();
    let mut commands = vec![
        format!("verify {image}"),
        format!("verify {}/charts/poolkeeper:{VERSION}", registry.image),
        "verify-blob target/dist/SHA256SUMS --bundle target/dist/SHA256SUMS.sigstore.json".into(),
    ];
    for manifest in items(&index["manifests"]) {
        let digest = string(&manifest["digest"]);
        commands.push(format!("verify {}@{digest}", registry.image));
    }
    for command in commands {
        let verify = |key: &str| {
            let offline = "--trusted-root trusted-root.json --insecure-ignore-tlog";
            let cosign = registry.tool("cosign", &command).words(offline);
            cosign.args(["--key", key]).run()
        };
        verify("cosign.pub").exits(0);
        assert_ne!(verify("other.pub").code, Some(0), "{command}");
    }
}
