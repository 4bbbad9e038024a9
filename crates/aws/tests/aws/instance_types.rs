//! Instance types and where they are sold.

use tenon_actors::ports::Cloud;
use tenon_ec2::wire::{Device, InstanceShape, ZoneOffering};

use crate::scenario::with_cloud;

/// A made-up type that has everything, with a name and a hypervisor that no SDK knows.
const EVERYTHING: &str = "<item>
    <instanceType>zz9.plural</instanceType><bareMetal>true</bareMetal><hypervisor>nitro-next</hypervisor>
    <supportedUsageClasses><item>on-demand</item><item>spot</item></supportedUsageClasses>
    <processorInfo>
      <supportedArchitectures><item>i386</item><item>x86_64</item></supportedArchitectures>
      <sustainedClockSpeedInGhz>3.5</sustainedClockSpeedInGhz><manufacturer>AMD</manufacturer>
      <supportedFeatures><item>amd-sev-snp</item><item>nested-virtualization</item></supportedFeatures>
    </processorInfo>
    <placementGroupInfo><supportedStrategies><item>spread</item></supportedStrategies></placementGroupInfo>
    <vCpuInfo><defaultVCpus>96</defaultVCpus><defaultCores>48</defaultCores></vCpuInfo>
    <memoryInfo><sizeInMiB>786432</sizeInMiB></memoryInfo>
    <instanceStorageInfo><totalSizeInGB>7600</totalSizeInGB><nvmeSupport>required</nvmeSupport></instanceStorageInfo>
    <ebsInfo>
      <ebsOptimizedSupport>default</ebsOptimizedSupport>
      <ebsOptimizedInfo><maximumBandwidthInMbps>19000</maximumBandwidthInMbps></ebsOptimizedInfo>
      <maximumEbsAttachments>64</maximumEbsAttachments><attachmentLimitType>dedicated</attachmentLimitType>
    </ebsInfo>
    <networkInfo>
      <maximumNetworkInterfaces>22</maximumNetworkInterfaces><defaultNetworkCardIndex>1</defaultNetworkCardIndex>
      <ipv4AddressesPerInterface>50</ipv4AddressesPerInterface>
      <encryptionInTransitSupported>true</encryptionInTransitSupported>
      <enaSupport>required</enaSupport><efaInfo><maximumEfaInterfaces>2</maximumEfaInterfaces></efaInfo>
      <networkCards>
        <item><networkCardIndex>0</networkCardIndex><maximumNetworkInterfaces>7</maximumNetworkInterfaces>
          <baselineBandwidthInGbps>100</baselineBandwidthInGbps></item>
        <item><networkCardIndex>1</networkCardIndex><maximumNetworkInterfaces>15</maximumNetworkInterfaces>
          <baselineBandwidthInGbps>12.5</baselineBandwidthInGbps></item>
      </networkCards>
    </networkInfo>
    <gpuInfo><gpus><item><name>A10G</name><manufacturer>NVIDIA</manufacturer><count>4</count>
      <memoryInfo><sizeInMiB>24576</sizeInMiB></memoryInfo></item></gpus></gpuInfo>
    <neuronInfo><neuronDevices><item><name>Trainium</name><count>16</count><coreInfo><count>2</count></coreInfo>
      <memoryInfo><sizeInMiB>32768</sizeInMiB></memoryInfo></item></neuronDevices></neuronInfo>
    <inferenceAcceleratorInfo><accelerators><member><name>Inferentia</name><manufacturer>AWS</manufacturer>
      <count>1</count></member></accelerators></inferenceAcceleratorInfo>
  </item>";

const ARM: &str = "<processorInfo><supportedArchitectures><item>arm64</item></supportedArchitectures></processorInfo>";

fn device(name: &str, manufacturer: &str, count: i64, memory_mib: i64, cores: i64) -> Vec<Device> {
    vec![Device { name: name.into(), manufacturer: manufacturer.into(), count, memory_mib, cores }]
}

#[test]
fn a_type_newer_than_the_sdk_is_read_in_full() {
    with_cloud(async |server, cloud| {
        server.ec2("DescribeInstanceTypes", &format!("<instanceTypeSet>{EVERYTHING}</instanceTypeSet>"));
        let expected = InstanceShape {
            name: "zz9.plural".into(),
            architecture: "x86_64".into(),
            vcpus: 96,
            memory_mib: 786_432,
            bare_metal: true,
            hypervisor: Some("nitro-next".into()),
            cpu_manufacturer: Some("AMD".into()),
            clock_ghz: Some(3.5),
            nested_virtualization: true,
            supports_spot: true,
            supports_on_demand: true,
            placement_strategies: vec!["spread".into()],
            network_interfaces: 15,
            network_cards: vec![7, 15],
            supports_ena: true,
            efa_interfaces: 2,
            ipv4_addresses_per_interface: 50,
            network_gbps: Some(112.5),
            encryption_in_transit: true,
            ebs_mbps: Some(19000),
            ebs_attachments: Some(64),
            ebs_attachments_are_dedicated: true,
            instance_store_gb: Some(7600),
            instance_store_is_nvme: true,
            gpus: device("A10G", "NVIDIA", 4, 24576, 0),
            neuron_devices: device("Trainium", "AWS", 16, 32768, 2),
            inference_accelerators: device("Inferentia", "AWS", 1, 0, 0),
        };
        assert_eq!(cloud.describe_instance_types().await.unwrap(), [expected]);
        let [call] = server.take();
        call.assert_form(
            "Action=DescribeInstanceTypes
             MaxResults=100
             Filter.1.Name=supported-virtualization-type
             Filter.1.Value.1=hvm
             Filter.2.Name=processor-info.supported-architecture
             Filter.2.Value.1=x86_64
             Filter.2.Value.2=arm64",
        );
    });
}

#[test]
fn a_type_needs_only_a_name_and_an_architecture_that_tenon_can_run() {
    with_cloud(async |server, cloud| {
        let mac = ARM.replace("arm64", "arm64_mac");
        let unusable = format!("<item>{ARM}</item><item><instanceType>mac2.metal</instanceType>{mac}</item><item/>");
        server.ec2(
            "DescribeInstanceTypes",
            &format!("<instanceTypeSet>{unusable}</instanceTypeSet><nextToken>2</nextToken>"),
        );
        server.ec2(
            "DescribeInstanceTypes",
            &format!(
                "<instanceTypeSet><item><instanceType>a1.large</instanceType>{ARM}
                   <instanceStorageInfo><nvmeSupport>unsupported</nvmeSupport></instanceStorageInfo>
                   <ebsInfo><ebsOptimizedSupport>supported</ebsOptimizedSupport>
                     <ebsOptimizedInfo><maximumBandwidthInMbps>500</maximumBandwidthInMbps></ebsOptimizedInfo></ebsInfo>
                 </item></instanceTypeSet>"
            ),
        );
        let bare = InstanceShape { name: "a1.large".into(), architecture: "arm64".into(), ..InstanceShape::default() };
        assert_eq!(cloud.describe_instance_types().await.unwrap(), [bare]);
        assert_eq!(server.requests()[1].parameter("NextToken").unwrap(), "2");
    });
}

#[test]
fn offerings_are_listed_by_zone() {
    with_cloud(async |server, cloud| {
        server.ec2("DescribeInstanceTypeOfferings", "<nextToken>2</nextToken>");
        server.ec2(
            "DescribeInstanceTypeOfferings",
            "<instanceTypeOfferingSet>
               <item><instanceType>m5.large</instanceType><location>us-east-1a</location></item>
               <item><instanceType>c5.large</instanceType></item>
             </instanceTypeOfferingSet>",
        );
        let offering = ZoneOffering { instance_type: "m5.large".into(), zone: "us-east-1a".into() };
        assert_eq!(cloud.describe_offerings().await.unwrap(), [offering]);
        let [_, second] = server.take();
        second.assert_form(
            "Action=DescribeInstanceTypeOfferings \n LocationType=availability-zone \n MaxResults=1000 \n NextToken=2",
        );
    });
}
