//! Where to reach a service that is not called through its SDK crate.

use aws_sdk_ec2::config::endpoint::{DefaultResolver, Params, ResolveEndpoint};
use aws_types::service_config::ServiceConfigKey;
use futures::FutureExt;
use url::Url;

use crate::Aws;

impl Aws {
    /// `service` is the name that its endpoint is set under, as in `AWS_ENDPOINT_URL_S3`.
    pub(crate) fn endpoint(&self, service: &str, region: &str) -> Option<Url> {
        let key = ServiceConfigKey::builder().service_id(service);
        let key = key.env("AWS_ENDPOINT_URL").profile("endpoint_url").build().ok();
        let own =
            self.config.service_config().zip(key).and_then(|(from, key)| from.load_config(key));
        let own = own.or(self.config.endpoint_url().map(str::to_owned));
        let regional = || Some(format!("https://{service}.{region}.{}", domain(region)?));
        Url::parse(&own.or_else(regional)?).ok().filter(Url::has_host)
    }
}

/// A partition is a separate AWS, such as China's, and each has a domain of its own. The SDK knows
/// them all, but tells only by way of an endpoint.
fn domain(region: &str) -> Option<String> {
    let (resolver, params) =
        (DefaultResolver::new(), Params::builder().region(region).build().ok()?);
    let endpoint = resolver.resolve_endpoint(&params).now_or_never()?.ok()?;
    Some(endpoint.url().split_once(&format!(".{region}."))?.1.to_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_partition_has_its_domain() {
        for (region, domain) in [
            ("eu-west-3", "amazonaws.com"),
            ("us-gov-west-1", "amazonaws.com"),
            ("cn-north-1", "amazonaws.com.cn"),
            ("eusc-de-east-1", "amazonaws.eu"),
            ("us-iso-east-1", "c2s.ic.gov"),
            ("us-isob-east-1", "sc2s.sgov.gov"),
            ("us-isof-south-1", "csp.hci.ic.gov"),
            ("eu-isoe-west-1", "cloud.adc-e.uk"),
        ] {
            assert_eq!(super::domain(region).as_deref(), Some(domain));
        }
    }
}
