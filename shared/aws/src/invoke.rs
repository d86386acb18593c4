//! Lambda's `Invoke`, which only `doctor --deployed` calls.
//!
//! aws-sdk-lambda would turn on event streams in the runtime beneath every other SDK crate.

use http::{Request, StatusCode};
use netmend_core::policy::FunctionArn;
use netmend_core::text;
use netmend_engine::cloud::CloudError;
use object_store::CredentialProvider;
use object_store::aws::AwsAuthorizer;
use object_store::client::HttpService;
use serde_json::Value;

use crate::Aws;

impl Aws {
    /// The function's reply, or its error. The call is made once.
    pub(crate) async fn invoke(
        &self,
        FunctionArn { region, name, .. }: &FunctionArn,
        event: &Value,
    ) -> Result<Value, CloudError> {
        let attempt = async {
            let mut url = self.endpoint("Lambda", region).ok_or("its endpoint is no URL")?;
            url.set_path(&format!("/2015-03-31/functions/{name}/invocations"));
            let request = Request::post(url.as_str()).header("content-type", "application/json");
            let mut request = request.body(event.to_string().into())?;
            let keys = self.own.get_credential().await?;
            AwsAuthorizer::new(&keys, "lambda", region).try_authorize(&mut request, None)?;
            let (head, body) = self.http.call(request).await?.into_parts();
            Ok::<_, Box<dyn std::error::Error>>((head.status, body.bytes().await?))
        };
        let says = |cause: &str| text::printable(&format!("Invoke: {cause:.500}")).into_owned();
        let (status, body) =
            attempt.await.map_err(|error| CloudError::Failed(says(&text::chain(&*error))))?;
        if status.is_success() {
            return Ok(serde_json::from_slice(&body).unwrap_or_default());
        }
        let cause = says(&format!("{status} {}", String::from_utf8_lossy(&body)));
        let is_denied = status == StatusCode::FORBIDDEN;
        Err(if is_denied { CloudError::Denied(cause) } else { CloudError::Failed(cause) })
    }
}
